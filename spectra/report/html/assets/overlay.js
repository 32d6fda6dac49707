// What lies over a plot: names, the ring round the chosen sample, and what the pointer is on.
// Plotly's own hover takes any marker under the pointer, which in a crowd is often not the nearest.
const REACH = 16, SAME_PLACE = 1, LETTER = 6.3, LINE = 13, GAP = 4, MOST_LABELS = 60, LONGEST_LABEL = 40;

// For each panel: its box within the plot, and the way between values and pixels.
function panelsOf(div, count) {
  const corner = div.querySelector("svg").getBoundingClientRect(), scale = corner.width / div.layout.width || 1; // print shrinks it
  return Array.from({ length: count }, (_, panel) => {
    const area = div.querySelector(`.nsewdrag[data-subplot="x${axisName(panel)}"]`)?.getBoundingClientRect();
    if (!area) return null;
    const [left, top, width, height] = [area.left - corner.left, area.top - corner.top, area.width, area.height].map((size) => size / scale);
    const [[x, xValue], [y, yValue]] = [[div.layout.xaxis, left, width], [div.layout[layoutName(panel)], top + height, -height]].map(([axis, start, length]) => {
      const [low, high] = axis.range, log = axis.type === "log", perUnit = length / (high - low);
      const value = (pixel) => low + (pixel - start) / perUnit;
      return [(at) => start + ((log ? Math.log10(at) : at) - low) * perUnit, (pixel) => (log ? 10 ** value(pixel) : value(pixel))];
    });
    const holds = (across, down, slack = 0.5) => across >= left - slack && across <= left + width + slack && down >= top - slack && down <= top + height + slack;
    return { left, top, width, height, x, y, xValue, yValue, holds };
  });
}

function drawLabels(overlay, layers, panels) {
  const taken = [];
  for (const layer of layers.filter(({ kind, panel }) => kind === "Labels" && panels[panel])) {
    const panel = panels[layer.panel];
    layer.texts.forEach((text, place) => {
      const x = panel.x(layer.x[place]), y = panel.y(layer.y[place]), length = Math.min(text.length, LONGEST_LABEL) * LETTER;
      if (!panel.holds(x, y) || taken.length >= MOST_LABELS) return;
      const above = [[x - LINE / 2, Math.max(y - GAP - length, panel.top - 20), LINE, length]];
      const beside = [x + GAP, x - GAP - length].flatMap((left) => [y - GAP - LINE, y + GAP].map((top) => [left, top, length, LINE]));
      const fits = ([left, top, width]) => layer.upright || (left >= panel.left - GAP && left + width <= panel.left + panel.width + 10 && top > panel.top - 20);
      const isFree = ([left, top, width, height]) => taken.every(([l, t, w, h]) => left >= l + w || l >= left + width || top >= t + h || t >= top + height);
      const box = (layer.upright ? above : beside).find((one) => fits(one) && isFree(one));
      if (!box) return;
      taken.push(box);
      const label = add(overlay, "span", { className: layer.upright ? "label upright" : "label" }, text);
      const anchor = layer.upright ? [box[0], box[1] + length] : box[0] < x ? [x - GAP, box[1]] : box;
      label.classList.toggle("before", !layer.upright && box[0] < x);
      Object.assign(label.style, { left: `${anchor[0]}px`, top: `${anchor[1]}px` });
    });
  }
}

function drawRings(overlay, layers, panels, row) {
  panels.forEach((panel, number) => {
    const layer = panel && layers.find((one) => one.panel === number && one.rows?.includes(row));
    if (!layer) return;
    const place = layer.rows.indexOf(row), x = panel.x(layer.x[place]), y = panel.y(layer.y[place]);
    if (panel.holds(x, y)) Object.assign(add(overlay, "span", { className: "ring" }).style, { left: `${x}px`, top: `${y}px` });
  });
}

// The samples under the pointer, the nearest first. There are several only where they lie on one another.
function pointedAt(layers, panel, x, y, isClick) {
  const found = [], grid = layers.find((layer) => layer.kind === "Grid");
  // A large map lists only some of its pixels, so a click takes the nearest.
  const cell = grid && !isClick && Math.hypot(panel.x(grid.step[0]) - panel.x(0), panel.y(grid.step[1]) - panel.y(0)) / 2;
  for (const layer of layers) {
    if (layer.kind === "Curve" && layer.row >= 0) {
      const [first, last] = [x - 2, x + 2].map((edge) => placeOf(layer.x, panel.xValue(edge)));
      const heights = [interpolated(panel.xValue(x), layer.x, layer.y), ...layer.y.slice(first, last)];
      const [top, bottom] = extent(heights.map(panel.y)), distance = Math.max(top - y, y - bottom, 0);
      if (distance < REACH / 2) found.push({ distance, row: layer.row });
    } else if (layer.kind === "Points" && (layer.rows || layer.names)) {
      for (let place = 0; place < layer.x.length; place++) {
        const across = panel.x(layer.x[place]), down = panel.y(layer.y[place]), distance = Math.hypot(across - x, down - y);
        if (distance <= (cell || (grid ? 3 * REACH : REACH)) && panel.holds(across, down)) found.push({ distance, across, down, row: layer.rows?.[place] ?? -1, name: layer.names?.[place], group: layer.label });
      }
    }
  }
  const [nearest] = found.sort((one, other) => one.distance - other.distance);
  return found.filter((one) => one === nearest || (!grid && Math.hypot(one.across - nearest.across, one.down - nearest.down) < SAME_PLACE));
}

function gridValue(layers, panel, x, y) {
  const grid = layers.find((layer) => layer.kind === "Grid" && layer.label);
  const [across, down] = [panel.xValue(x), panel.yValue(y)].map((value, side) => grid && Math.round((value - grid.origin[side]) / grid.step[side]));
  const value = spelt(grid?.values[down]?.[across]);
  return value && `${grid.label}: ${value}`;
}

function showTip(event, title, lines) {
  const tip = element("tip");
  tip.replaceChildren();
  if (title) add(tip, "b", {}, title);
  for (const text of lines.filter(Boolean)) add(tip, "div", {}, text);
  tip.hidden = false;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${event.clientY + (event.clientY + tip.offsetHeight + 20 > innerHeight ? -tip.offsetHeight - 14 : 16)}px`;
}
