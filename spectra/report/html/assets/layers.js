// Each kind of layer in plots/plot.py as Plotly's traces.
const GREY = "#999999", MOST_DRAWN = 3000, MOST_BARS = 14, LOG_DECADES = 5;
const PALETTES = {
  Blues: ["#f7fbff", "#c6dbef", "#6baed6", "#2171b5", "#08306b"],
  RdBu_r: ["#053061", "#4393c3", "#f7f7f7", "#d6604d", "#67001f"],
  cividis: ["#00224e", "#434e6c", "#7d7c78", "#bcae6c", "#fee838"],
  inferno: ["#000004", "#420a68", "#932667", "#dd513a", "#fca50a", "#fcffa4"],
  viridis: ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"],
};
const colourScale = (name) => PALETTES[name].map((colour, place, all) => [place / (all.length - 1), colour]);
const colourBar = (title) => ({ title: { text: escaped(title), side: "right" }, thickness: 12, outlinewidth: 0, xpad: 4, exponentformat: "none" });
const line = (x, y, { colour, width = 1, dashed }) => ({ mode: "lines", x, y, line: { color: colour, width, dash: dashed ? "dash" : "solid" } });

// The region that holds 95 % of new points like these, on the axes as they are shown.
function ellipse(layer, { xLog, yLog }) {
  const [toX, toY] = [xLog, yLog].map((log) => (log ? Math.log : Number));
  const points = Array.from(layer.x, (x, place) => [toX(x), toY(layer.y[place])]).filter((point) => point.every(Number.isFinite));
  const n = points.length, sum = (term) => points.reduce((total, point) => total + term(point), 0);
  if (n < 3) return [];
  const x0 = sum(([x]) => x) / n, y0 = sum(([, y]) => y) / n;
  const [xx, xy, yy] = [([x]) => (x - x0) ** 2, ([x, y]) => (x - x0) * (y - y0), ([, y]) => (y - y0) ** 2].map((term) => sum(term) / (n - 1));
  const radius = Math.sqrt(((n * n - 1) / n) * (0.05 ** (-2 / (n - 2)) - 1)); // Hotelling's T², in two dimensions
  const a = Math.sqrt(xx), b = a ? xy / a : 0, c = Math.sqrt(Math.max(yy - b * b, 0));
  const turns = Array.from({ length: 73 }, (_, place) => (place * Math.PI) / 36);
  const x = turns.map((turn) => x0 + radius * a * Math.cos(turn));
  const y = turns.map((turn) => y0 + radius * (b * Math.cos(turn) + c * Math.sin(turn)));
  return [line(xLog ? x.map(Math.exp) : x, yLog ? y.map(Math.exp) : y, layer)];
}

// Of very many points, one for each small cell of the view. The others lie under those, and can still be pointed at.
function drawnPlaces(layer, { xLog, yLog, xRange, yRange }) {
  const all = Array.from(layer.x, (_, place) => place);
  if (all.length <= MOST_DRAWN) return all;
  const [across, up] = [[layer.x, xLog, xRange, 160], [layer.y, yLog, yRange, 90]].map(([values, log, range, cells]) => {
    const shown = log ? values.map(Math.log10) : values, [low, high] = range ?? extent(shown);
    return (place) => Math.max(-1, Math.min(cells, Math.floor((cells * (shown[place] - low)) / (high - low || 1))));
  });
  const taken = new Set();
  return all.filter((place) => {
    const cell = across(place) * 1000 + up(place);
    return !taken.has(cell) && taken.add(cell);
  });
}

const TRACES = {
  Labels: () => [],
  Rule: () => [],

  Points(layer, axes) {
    if (layer.marker === "none") return [];
    const places = drawnPlaces(layer, axes), some = (values) => places.map((place) => values[place]);
    const marker = { symbol: layer.marker === "ring" ? "circle-open" : layer.marker, size: layer.size, color: layer.colour, opacity: 0.85 };
    if (layer.marker === "ring") Object.assign(marker, { opacity: 1, line: { width: 1.5 } });
    if (layer.shade) {
      const [cmin, cmax] = extent(layer.shade);
      Object.assign(marker, { color: some(layer.shade), cmin, cmax, colorscale: colourScale("viridis"), colorbar: colourBar("") });
    }
    return [{ mode: "markers", x: some(layer.x), y: some(layer.y), marker }, ...(layer.ellipse ? ellipse(layer, axes) : [])];
  },

  Curve(layer, { yLog }) {
    const floor = yLog ? extent(layer.y)[1] / 10 ** LOG_DECADES : -Infinity;
    const shown = (values) => (yLog ? values.map((value) => Math.max(value, floor)) : values);
    const curve = line(layer.x, shown(layer.y), layer);
    if (!layer.low) return [curve];
    return [line(layer.x, shown(layer.low), layer), { ...curve, fill: "tonexty", fillcolor: layer.colour }];
  },

  Areas({ x, y, corners: [starts, ends, firsts, lasts, sags], colour }) {
    const xs = [], ys = [];
    const to = (across, up) => xs.push(across) && ys.push(up);
    starts.forEach((start, peak) => {
      to(start, firsts[peak]);
      to(start, interpolated(start, x, y));
      for (let place = placeOf(x, start); x[place] < ends[peak]; place++) to(x[place], y[place]);
      to(ends[peak], interpolated(ends[peak], x, y));
      for (let along = 1; along >= 0; along -= sags[peak] ? 1 / 16 : 1) {
        to(start + (ends[peak] - start) * along, firsts[peak] + (lasts[peak] - firsts[peak]) * along - 4 * sags[peak] * along * (1 - along));
      }
      to(null, null);
    });
    return [{ ...line(xs, ys, { colour, width: 1.2 }), fill: "toself", fillcolor: `${colour}66` }];
  },

  Bars({ lengths, marked, upright, colour }) {
    const places = Array.from(lengths, (_, place) => place);
    const marker = { color: marked ? places.map((place) => (marked[place] ? colour : GREY)) : colour };
    return [{ type: "bar", marker, ...(upright ? { x: places, y: lengths } : { orientation: "h", x: lengths, y: places }) }];
  },

  Grid({ values, low, high, palette, label, digits, origin: [x0, y0], step: [dx, dy] }) {
    const place = { x0, y0, dx, dy };
    if (palette === "channel") return [{ type: "image", z: values, ...place }];
    const count = Math.round(high - low), colourOf = (code) => data.palette[code % data.palette.length];
    const classes = () => Array.from({ length: 2 * count }, (_, end) => [((end + 1) >> 1) / count, colourOf(end >> 1)]);
    const colours = { colorscale: palette === "classes" ? classes() : colourScale(palette), zmin: low, zmax: high };
    const written = digits === undefined ? {} : { texttemplate: `%{z:.${digits}f}`, textfont: { size: 11 } };
    const bar = { showscale: Boolean(label) && digits === undefined, colorbar: colourBar(label ?? "") };
    return [{ type: "heatmap", z: values.map((row) => Array.from(row)), ...place, ...colours, ...written, ...bar }];
  },
};

// The bars of one sample, out of those of all: its causes and the longest, in the variables' order.
function oneRow(layer, row) {
  const lengths = layer.lengths[row], marked = layer.marked[row];
  const ranked = Array.from(lengths, (_, place) => place).sort((a, b) => marked[b] - marked[a] || Math.abs(lengths[b]) - Math.abs(lengths[a]));
  const places = ranked.slice(0, MOST_BARS).sort((a, b) => a - b), some = (values) => places.map((place) => values[place]);
  return { ...layer, names: some(layer.names), lengths: some(lengths), marked: some(marked) };
}

// The variable or ratio that fills the slots of one side.
function quantity(choice, slots, side) {
  const top = slots.get(side), bottom = slots.get(`${side}, over`) ?? -1;
  if (bottom < 0) return { values: choice.values[top], title: choice.titles[top] };
  const values = Float64Array.from(choice.values[top], (value, place) => value / (choice.values[bottom][place] || NaN));
  return { values, title: `${choice.names[top]} / ${choice.names[bottom]}` };
}

// A plot with what the reader has chosen filled in.
function filledIn(plot, choice, slots, row) {
  let { x, y, layers } = plot;
  if (choice?.tops.length) {
    const channel = (place, down, across) => (place < 0 ? 0 : Math.max(0, Math.min(255, (255 * choice.values[place][down][across]) / choice.tops[place])) || 0);
    const places = [...slots.values()], grid = layers.find((layer) => layer.palette === "channel");
    const values = grid.values.map((cells, down) => Array.from(cells, (_, across) => places.map((place) => channel(place, down, across))));
    const keys = places.map((place, slot) => ({ kind: "Points", marker: "square", x: [], y: [], panel: 0, label: choice.names[place], colour: ["#f00", "#0c0", "#00f"][slot] }));
    layers = [{ ...grid, values, label: "" }, ...keys, ...layers.filter((layer) => layer.kind !== "Grid")];
  } else if (choice) {
    const [across, up] = ["Across", "Up"].map((side) => quantity(choice, slots, side));
    const at = (values, index) => Float64Array.from(index, (place) => values[place]);
    layers = layers.map((layer) => ({ ...layer, x: at(across.values, layer.index), y: at(up.values, layer.index) }));
    [x, y] = [{ ...x, title: across.title }, [{ ...y[0], title: up.title }]];
  }
  const warped = (layer) => ({ ...layer, x: layer.x.map((time) => time - interpolated(time, ...layer.warp)) });
  layers = layers.map((layer) => (layer.warp ? warped(layer) : layer.lengths?.[0]?.length ? oneRow(layer, row) : layer));
  return { ...plot, x, y, layers };
}

function axisLayout(scale, log, zoom) {
  const limits = log === Boolean(scale.log) && scale.limits?.[0] < scale.limits?.[1] ? scale.limits.map(log ? Math.log10 : Number) : undefined;
  const range = zoom === "all" ? undefined : zoom ?? limits;
  const ticks = scale.ticks && { tickvals: Array.from(scale.ticks[0]), ticktext: scale.ticks[1].map(escaped), autotickangles: [0, -90], ticklabeloverflow: "allow" };
  return {
    title: { text: escaped(scale.title ?? ""), standoff: 6 }, type: log ? "log" : "linear", range: range && [...range], autorange: !range,
    automargin: true, showgrid: false, zeroline: false, showline: true, linecolor: "#555", ticks: "outside", ticklen: 3,
    exponentformat: "none", minorloglabels: "complete", ...ticks,
  };
}

const axisName = (panel) => (panel ? `y${panel + 1}` : "y");
const layoutName = (panel) => axisName(panel).replace("y", "yaxis");

// Plotly's traces and layout. `zoom` holds the ranges that the reader has set, and `log` the option's state.
function plotly(plot, layers, zoom, log) {
  const isLog = (scale) => (scale.switchable ? log : Boolean(scale.log)), logs = plot.y.map(isLog);
  const xaxis = { ...axisLayout(plot.x, isLog(plot.x), zoom.xaxis), anchor: axisName(plot.y.length - 1), visible: !plot.bare };
  const layout = { xaxis, shapes: [] }, total = plot.y.reduce((sum, scale) => sum + scale.share, 0);
  let top = 1;
  plot.y.forEach((scale, panel) => {
    const bottom = Math.max(top - scale.share / total, 0), domain = [bottom, top - (panel ? 0.05 / plot.y.length + 0.015 : 0)];
    const axis = { ...axisLayout(scale, logs[panel], zoom[layoutName(panel)]), domain, visible: !plot.bare };
    if (plot.y.length > 1) axis.title.text = axis.title.text.replace(" (", "<br>(");
    layout[layoutName(panel)] = axis;
    top = bottom;
  });
  const bars = layers.find((layer) => layer.kind === "Bars" && !layer.upright);
  if (bars) Object.assign(layout.yaxis, { tickvals: bars.names.map((_, place) => place), ticktext: bars.names.map(escaped) });
  const grid = layers.find((layer) => layer.kind === "Grid");
  if (bars && layout.yaxis.autorange) layout.yaxis.autorange = "reversed";
  if (grid) {
    const ends = (side, count) => [-0.5, count - 0.5].map((place) => grid.origin[side] + place * grid.step[side]);
    if (xaxis.autorange) Object.assign(xaxis, { autorange: false, range: ends(0, grid.values[0].length) });
    if (layout.yaxis.autorange) Object.assign(layout.yaxis, { autorange: false, range: ends(1, grid.values.length).reverse() });
  }
  if (plot.aspect) {
    Object.assign(layout.yaxis, { scaleanchor: "x", scaleratio: plot.aspect, constrain: "domain" });
    xaxis.constrain = "domain";
  }
  for (const { at, upright, panel, colour, dashed } of layers.filter((layer) => layer.kind === "Rule")) {
    const y = axisName(panel), ends = upright ? { xref: "x", x0: at, x1: at, yref: `${y} domain`, y0: 0, y1: 1 } : { xref: "x domain", x0: 0, x1: 1, yref: y, y0: at, y1: at };
    layout.shapes.push({ type: "line", ...ends, line: { color: colour, width: 1.2, dash: dashed ? "dash" : "solid" } });
  }
  const traces = layers.flatMap((layer) => {
    const axes = { xLog: xaxis.type === "log", yLog: logs[layer.panel], xRange: xaxis.range, yRange: layout[layoutName(layer.panel)].range };
    return TRACES[layer.kind](layer, axes).map((trace) => ({ type: "scatter", yaxis: axisName(layer.panel), hoverinfo: "skip", ...trace }));
  });
  return { traces, layout };
}
