// Users' text only ever reaches the page through textContent.
const element = (id) => document.getElementById(id);
const SHAPES = [..."●■▲◆▼★"];
const STATUSES = ["ok", "warning", "fail"];
const MOST_LEVELS = 14;

function add(parent, tag, attributes, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  parent.append(child);
  return child;
}

function scale(values, from, to) {
  const low = Math.min(...values), high = Math.max(...values);
  return Object.assign((value) => from + ((to - from) * (value - low)) / (high - low || 1), { low, high });
}

// Returns the shape and colour of each cell, and fills the legend.
function styles(cells) {
  const byStatus = cells.every((cell) => STATUSES.includes(cell));
  const levels = byStatus ? STATUSES : [...new Set(cells)].filter(Boolean).sort(), legend = element("legend");
  const numeric = levels.length > MOST_LEVELS && levels.every((cell) => !Number.isNaN(Number(cell)));
  const share = numeric && scale(cells.filter(Boolean).map(Number), 0, 100);
  const style = (cell) => {
    if (cell === "") return ["○", "#777"];
    if (numeric) return ["●", `color-mix(in oklab, #e6b800 ${share(Number(cell))}%, #00306f)`];
    const place = levels.indexOf(cell);
    return [SHAPES[place % SHAPES.length], byStatus && cell === "fail" ? "#a84300" : data.palette[place % data.palette.length]];
  };
  legend.replaceChildren();
  for (const level of numeric ? [share.low, share.high].map(String) : levels.slice(0, MOST_LEVELS)) {
    const entry = add(legend, "span", {}), [shape, colour] = style(level);
    add(entry, "b", { style: `color:${colour}` }, `${shape} `);
    entry.append(level);
  }
  if (!numeric && levels.length > MOST_LEVELS) legend.append(`and ${levels.length - MOST_LEVELS} more`);
  return style;
}

function describe(row) {
  const lines = data.columns.filter(([, cells]) => cells[row]).map(([name, cells]) => `${name}: ${cells[row]}`);
  element("details").textContent = [data.names[row], ...lines].join("\n");
}

function draw() {
  const plot = element("plot"), across = element("across"), up = element("up");
  const xs = data.scores[across.selectedIndex], ys = data.scores[up.selectedIndex];
  const x = scale(xs, 45, 505), y = scale(ys, 315, 15);
  const cells = data.columns[element("colour").selectedIndex][1], style = styles(cells);
  const sought = element("find").value.trim().toLowerCase();
  const names = data.names.map((name) => name.toLowerCase());
  plot.replaceChildren();
  add(plot, "path", { d: `M30 2V330H518M${Math.max(x(0), 30)} 2V330M30 ${Math.min(y(0), 330)}H518`, fill: "none", stroke: "#ccc" });
  add(plot, "text", { x: 275, y: 352 }, across.value);
  add(plot, "text", { transform: "translate(18 165) rotate(-90)" }, up.value);
  names.forEach((name, row) => {
    const [shape, colour] = style(cells[row]), found = sought && name.includes(sought);
    const look = { class: found ? "point found" : "point", style: `fill:${colour}`, opacity: sought && !found ? 0.2 : 0.9 };
    const point = add(plot, "text", { x: x(xs[row]), y: y(ys[row]), ...look }, shape);
    point.onpointermove = point.onclick = () => describe(row);
  });
  const match = names.includes(sought) ? names.indexOf(sought) : names.findIndex((name) => name.includes(sought));
  if (sought && match >= 0) describe(match);
  else if (sought) element("details").textContent = "No sample shown has that name.";
}

for (const id of ["across", "up"]) data.shares.forEach((share, place) => add(element(id), "option", {}, `PC${place + 1} (${share})`));
for (const [name] of data.columns) add(element("colour"), "option", name === data.colour ? { selected: "" } : {}, name);
element("up").selectedIndex = Math.min(1, data.shares.length - 1);
for (const id of ["across", "up", "colour", "find"]) element(id).oninput = element(id).onchange = draw;
element("plot").style.fontSize = data.names.length > 500 ? "6px" : "12px";
element("explorer").hidden = false;
draw();
