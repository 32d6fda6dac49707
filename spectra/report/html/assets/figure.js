// One view on the page: its menus, its plot, its legend and any table under it.
const GLYPHS = { circle: "●", square: "■", "triangle-up": "▲", diamond: "◆", "triangle-down": "▼", cross: "✚", pentagon: "⬟", star: "★", x: "✖", ring: "○" };
const PRINTED_WIDTH = { wide: 690, narrow: 335 };
const isTouched = matchMedia("(pointer: coarse)").matches;

class Figure {
  constructor(view, page) {
    Object.assign(this, { view, page, node: element(view.name), plots: new Map(view.plots), zoom: {}, hidden: new Set(), isStale: true });
    this.key = view.plots[0][0];
    this.choice = view.choice && unpacked(view.choice);
    this.slots = new Map(this.choice?.slots);
    this.log = Boolean(view.plots[0][1].y[0].log);
    this.dragMode = isTouched ? false : "zoom"; // so that a finger still scrolls the page
    this.inPanel = element("chosen").contains(this.node);
    const caption = this.node.firstChild;
    [this.controls, this.title, this.frame, this.legend] = ["controls", "title", "frame", "legend"].map((className) => add(this.node, "div", { className }));
    [this.div, this.overlay] = ["plot", "overlay"].map((className) => add(this.frame, "div", { className }));
    this.node.append(caption);
    this.listing = add(this.node, "div", { className: "scroll" });
    this.frame.style.height = `${this.height(view.plots[0][1])}px`;
    this.addControls();
    this.listen();
  }

  menu(label, names, selected, change) {
    const select = add(add(this.controls, "label", {}, label.endsWith(", over") ? "÷ " : `${label} `), "select", { ariaLabel: label });
    for (const name of names) add(select, "option", {}, name);
    select.selectedIndex = selected;
    select.onchange = () => change(select.selectedIndex);
    return select;
  }

  addControls() {
    const { view, choice } = this, keys = [...this.plots.keys()];
    const update = (changes) => this.page.redraw(Object.assign(this, changes));
    if (view.follows && !this.inPanel) {
      const choose = (place) => this.page.choose(keys[(place + keys.length) % keys.length], { quietly: true });
      this.sampleMenu = this.menu(view.menu, keys.map((row) => data.names[row]), 0, choose);
      for (const [text, ariaLabel, step] of [["‹", "Previous sample", -1], ["›", "Next sample", 1]]) {
        add(this.controls, "button", { ariaLabel, onclick: () => choose(this.sampleMenu.selectedIndex + step) }, text);
      }
    }
    const menus = [...this.slots].map(([slot, place]) => {
      const mayBeEmpty = Number(slot.endsWith("over") || choice.tops.length > 0), names = [...Array(mayBeEmpty).fill("–"), ...choice.names];
      const select = this.menu(slot, names, place + mayBeEmpty, (chosen) => {
        this.slots.set(slot, chosen - mayBeEmpty);
        if (this.presetMenu) this.presetMenu.selectedIndex = -1;
        update(choice.tops.length ? {} : { zoom: {} });
      });
      return (filled) => this.slots.set(slot, filled) && (select.selectedIndex = filled + mayBeEmpty);
    });
    if (choice?.presets.length) {
      this.presetMenu = this.menu("Separate", choice.presets.map(([name]) => name), 0, (chosen) => {
        choice.presets[chosen][1].forEach((place, slot) => menus[slot](place));
        update({ zoom: {} });
      });
    }
    if (!view.follows && keys.length > 1) {
      const sameAxes = choice || view.plots[0][1].aspect;
      this.menu(view.menu, keys, 0, (place) => update({ key: keys[place], hidden: new Set(), zoom: sameAxes ? this.zoom : {} }));
    }
    if (view.plots[0][1].y[0].switchable) {
      const label = add(this.controls, "label"), box = add(label, "input", { type: "checkbox", checked: this.log });
      label.append(" log");
      box.onchange = () => update({ log: box.checked, zoom: this.plot.x.switchable ? {} : { xaxis: this.zoom.xaxis } });
    }
  }

  listen() {
    const hide = () => (element("tip").hidden = true);
    this.div.addEventListener("pointermove", (event) => (event.buttons || event.pointerType === "touch" ? hide() : this.describe(event)));
    this.div.addEventListener("pointerleave", hide);
    this.div.addEventListener("pointerdown", (down) => {
      if (down.target.closest(".modebar")) return;
      // Plotly covers the page while a button is down, so the release is heard there.
      addEventListener("pointerup", (up) => Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 5 && up.timeStamp - down.timeStamp < 1500 && this.pick(down), { once: true });
    }, true);
  }

  under(event) {
    const corner = this.div.getBoundingClientRect(), x = event.clientX - corner.left, y = event.clientY - corner.top;
    const number = this.panels?.findIndex((panel) => panel?.holds(x, y, 6)) ?? -1;
    if (number < 0) return null;
    const panel = this.panels[number], layers = this.layers.filter((layer) => layer.panel === number);
    return { found: pointedAt(layers, panel, x, y, event.type === "pointerdown"), value: gridValue(layers, panel, x, y), place: [panel.xValue(x), panel.yValue(y)] };
  }

  describe(event) {
    const { found: [first, ...others] = [], value, place } = this.under(event) ?? {};
    const nameOf = ({ row, name }) => (row >= 0 ? data.names[row] : name);
    this.div.classList.toggle("on-sample", first?.row >= 0);
    if (first) {
      const also = others.length && `Also here: ${others.slice(0, 5).map(nameOf).join(", ")}${others.length > 5 ? "…" : ""}`;
      showTip(event, nameOf(first), [...(first.row >= 0 ? this.page.verdictsOf(first.row) : []), this.plot.legend && first.group ? `${this.plot.legend}: ${first.group}` : first.row < 0 && first.group, value, also]);
    } else if (value) showTip(event, "", [value]);
    else if (place && this.layers.some((layer) => layer.kind === "Curve" && layer.x.length > 200)) showTip(event, "", [place.map((at) => spelt(at, 5)).join(", ")]);
    else element("tip").hidden = true;
  }

  // Another click on the same spot goes on to the next of the samples that lie there.
  pick(event) {
    const rows = this.under(event)?.found.map(({ row }) => row).filter((row) => row >= 0) ?? [];
    const spot = `${event.pageX},${event.pageY}`, isAgain = spot === this.lastSpot;
    this.lastSpot = spot;
    if (rows.length) this.page.choose(rows[isAgain ? (rows.indexOf(this.page.row) + 1) % rows.length : 0]);
  }

  height(plot) {
    const bars = plot.layers.find((layer) => layer.kind === "Bars" && !layer.upright);
    if (bars) return 90 + 17 * Math.min(bars.names.length, MOST_BARS) + (this.inPanel ? 0 : 40);
    const rows = plot.y[0].ticks?.[1].length ?? 0, isWide = this.node.classList.contains("wide") && this.node.clientWidth > 600;
    const usual = this.inPanel ? 210 : plot.aspect && isWide ? 480 : isWide && (this.choice || this.view.follows) ? 440 : 320;
    const names = plot.x.ticks?.[1] ?? [], longest = LETTER * Math.max(0, ...names.map((name) => name.length));
    const upright = longest * names.length > 0.6 * this.node.clientWidth ? longest : 0; // what such names take from the plot
    return upright + Math.max(usual, 50 + (this.inPanel ? 115 : 95) * plot.y.length, 70 * plot.y.reduce((sum, scale) => sum + scale.share, 0), rows && 90 + 18 * rows);
  }

  draw() {
    const { view, page } = this;
    const packed = view.follows ? this.plots.get(page.row) ?? this.plots.get(-1) : this.plots.get(this.key);
    this.isStale = false;
    this.node.hidden = !packed && view.optional;
    this.node.classList.toggle("absent", !packed);
    if (this.sampleMenu) this.sampleMenu.selectedIndex = [...this.plots.keys()].indexOf(page.row);
    this.title.textContent = packed ? (this.inPanel ? "" : packed.title ?? "") : `The results file does not keep this for ${data.names[page.row]}.`;
    if (!packed) return;
    this.plot = filledIn(unpacked(packed), this.choice, this.slots, page.row);
    this.layers = this.plot.layers.filter((layer) => !this.hidden.has(layer.label));
    const { traces, layout } = plotly(this.plot, this.layers, this.zoom, this.log);
    const width = (this.width = this.node.clientWidth), height = this.height(this.plot);
    const printed = PRINTED_WIDTH[this.node.classList.contains("wide") ? "wide" : "narrow"];
    this.frame.style.cssText = `width: ${width}px; height: ${height}px; --printed: ${Math.min(printed / width, 1)}`;
    const look = { font: { family: "system-ui, sans-serif", size: 12, color: "#222" }, margin: { l: 46, r: 12, t: 26, b: 40 }, showlegend: false, hovermode: false };
    const back = { name: "back", title: "Back to the start", icon: Plotly.Icons.home, click: () => this.zoomTo({}) };
    const buttons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d", back]];
    const config = { modeBarButtons: buttons, displaylogo: false, displayModeBar: isTouched || "hover", doubleClick: false, showTips: false, showAxisRangeEntryBoxes: false };
    const isFirst = !this.div.layout;
    const drawn = Plotly.react(this.div, traces, { ...layout, ...look, width, height, dragmode: this.dragMode }, config);
    if (isFirst) {
      this.div.on("plotly_relayout", (changes) => this.moved(changes));
      this.div.on("plotly_relayouting", () => this.overlay.replaceChildren());
      this.div.on("plotly_doubleclick", () => this.zoomTo({}));
    }
    this.drawLegend();
    this.drawListing();
    return drawn.then(() => this.mark());
  }

  moved(changes) {
    this.dragMode = changes.dragmode ?? this.dragMode;
    for (const [axis, property] of Object.keys(changes).map((key) => key.split("."))) {
      if (property?.startsWith("range")) this.zoom[axis] = [...this.div.layout[axis].range];
      if (property === "autorange") this.zoom[axis] = "all";
    }
    this.mark();
    if (this.layers.some((layer) => layer.kind === "Points" && layer.marker !== "none" && layer.x.length > MOST_DRAWN)) this.page.redraw(this);
  }

  zoomTo(zoom) {
    this.page.redraw(Object.assign(this, { zoom }));
  }

  mark() {
    if (!this.div.layout || this.node.classList.contains("absent")) return;
    this.panels = panelsOf(this.div, this.plot.y.length);
    this.overlay.replaceChildren();
    drawLabels(this.overlay, this.layers, this.panels);
    drawRings(this.overlay, this.layers, this.panels, this.page.row);
  }

  drawLegend() {
    const keys = new Map(this.plot.layers.filter((layer) => layer.label && layer.kind !== "Grid").map((layer) => [layer.label, layer]));
    this.legend.replaceChildren();
    if (this.plot.legend) add(this.legend, "b", {}, this.plot.legend);
    for (const [label, { marker, kind, low, dashed, colour }] of keys) {
      const toggle = () => (this.hidden.delete(label) || this.hidden.add(label)) && this.page.redraw(this);
      const key = add(this.legend, "button", { ariaPressed: !this.hidden.has(label), onclick: toggle });
      add(key, "i", {}, GLYPHS[marker] ?? (low || kind === "Areas" ? "■" : dashed ? "╍" : "━")).style.color = colour;
      key.append(label);
    }
    const isLost = (value, axis) => !Number.isFinite(value) || (value <= 0 && this.div.layout[axis].type === "log");
    const lost = (layer) => layer.x.filter((x, place) => isLost(x, "xaxis") || isLost(layer.y[place], "yaxis")).length;
    const count = this.choice && !this.plot.aspect ? this.layers.filter((layer) => layer.rows).reduce((sum, layer) => sum + lost(layer), 0) : 0;
    if (count) add(this.legend, "span", { className: "note" }, `${count} with no value on these axes`);
  }

  drawListing() {
    const { table, windows } = this.plot;
    if (!table.length || this.listed === this.page.row) return;
    this.listed = this.page.row;
    this.listing.replaceChildren();
    const grid = add(this.listing, "table", { className: "choosable" }), head = add(add(grid, "thead"), "tr");
    for (const [name] of table) add(head, "th", {}, name);
    windows.forEach(([left, right, bottom, top, panel], place) => {
      const show = () => this.zoomTo({ xaxis: [left, right], [layoutName(panel)]: [bottom, top] });
      const row = add(grid, "tr", { tabIndex: 0, onclick: show, onkeydown: (event) => event.key === "Enter" && show() });
      for (const [, cells] of table) add(row, "td", {}, typeof cells[place] === "string" ? cells[place] : spelt(cells[place], 5));
    });
  }
}
