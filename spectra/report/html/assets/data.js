// The data that Python packed, and small helpers. Users' text reaches the page only through textContent or `escaped`.
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const TYPES = { i1: Int8Array, i2: Int16Array, i4: Int32Array, f4: Float32Array, f8: Float64Array };

function add(parent, tag, properties = {}, text = "") {
  const child = Object.assign(document.createElement(tag), properties);
  child.textContent = text;
  parent.append(child);
  return child;
}

// Plotly reads tags and entities in any text that it draws.
const escaped = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// Never with fewer digits than stand before the point.
function spelt(value, digits = 4) {
  if (!Number.isFinite(value)) return "";
  return String(Math.abs(value) >= 1e4 && Math.abs(value) < 1e12 ? Math.round(value) : Number(value.toPrecision(digits)));
}

// All the digits that a user could have typed, and none that only the binary form added.
function asTyped(value) {
  const isSingle = !Number.isInteger(value) && Math.fround(value) === value && String(value).length > 15;
  return Number.isNaN(value) ? "" : String(Number.isInteger(value) ? value : Number(value.toPrecision(isSingle ? 7 : 15)));
}

function numbers(text, type) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = letters.charCodeAt(place);
  return new TYPES[type](bytes.buffer);
}

function summed({ type, bytes, large, base, step }) {
  const jumps = numbers(bytes, type), larger = numbers(large, "i4"), values = new Float64Array(jumps.length);
  const isLarge = type === "i1" ? -128 : -32768;
  for (let place = 0, next = 0, sum = 0; place < jumps.length; place++) {
    sum += jumps[place] === isLarge ? larger[next++] : jumps[place];
    values[place] = sum ? (base + sum) * step : NaN;
  }
  return values;
}

function array(place) {
  const packed = data.arrays[place], [rows, width] = packed.shape;
  const flat = packed.step ? summed(packed) : numbers(packed.bytes, packed.type);
  return width ? Array.from({ length: rows }, (_, row) => flat.subarray(row * width, (row + 1) * width)) : flat;
}

function unpacked(value) {
  if (value === null) return NaN;
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(unpacked);
  if ("array" in value) return (data.arrays[value.array].values ??= array(value.array));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpacked(item)]));
}

// The first place in ascending `values` that is not below `value`.
function placeOf(values, value) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function interpolated(value, xs, ys) {
  const place = placeOf(xs, value);
  if (place === 0 || place === xs.length) return ys[Math.min(place, xs.length - 1)];
  return ys[place - 1] + ((ys[place] - ys[place - 1]) * (value - xs[place - 1])) / (xs[place] - xs[place - 1]);
}

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

// Every column of the table of samples, with `text` and `key` (for sorting) of a row.
const columns = [{ name: "sample", kind: "name", text: (row) => data.names[row], key: (row) => data.names[row] }];
for (const { name, kind, levels, values } of data.columns) {
  let cells;
  const cell = (row) => (cells ??= unpacked(values))[row];
  const text = levels ? (row) => levels[cell(row)] : (row) => (kind === "label" ? asTyped : spelt)(cell(row));
  columns.push({ name, kind, text, key: levels ? text : cell, isNumber: !levels });
}
const statusColumn = columns.find(({ name, kind }) => kind === "verdict" && name.startsWith("status"));
