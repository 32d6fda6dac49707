// The table of all samples, a page of rows at a time.
const PAGE_ROWS = 12;
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const STATUS_ORDER = new Map([["fail", 0], ["warning", 1]]);

class SampleTable {
  constructor(page) {
    Object.assign(this, { page, start: 0, order: data.names.map((_, row) => row) });
    const head = add(add(element("sample-table"), "thead"), "tr");
    this.body = add(element("sample-table"), "tbody");
    this.headings = columns.map((column) => {
      add(element("find-in"), "option", {}, column.name);
      const heading = add(head, "th");
      add(heading, "button", { onclick: () => this.sort(column, heading.ariaSort !== "ascending") }, column.name);
      return heading;
    });
    element("find").oninput = element("find-in").onchange = () => this.filter();
    element("earlier").onclick = () => this.show(this.start - PAGE_ROWS);
    element("later").onclick = () => this.show(this.start + PAGE_ROWS);
    if (statusColumn) this.sort(statusColumn, true);
    else this.filter();
  }

  // Empty cells go last, either way round. Statuses go from the worst.
  sort(column, ascending) {
    const byStatus = column === statusColumn, sign = ascending ? 1 : -1;
    const keys = data.names.map((_, row) => (byStatus ? STATUS_ORDER.get(column.key(row)) ?? 2 : column.key(row)));
    const isEmpty = (key) => key === "" || Number.isNaN(key);
    const compare = byStatus || column.isNumber ? (one, other) => one - other : inOrder;
    this.order.sort((a, b) => isEmpty(keys[a]) - isEmpty(keys[b]) || sign * compare(keys[a], keys[b]) || a - b);
    this.headings.forEach((heading, place) => (heading.ariaSort = columns[place] !== column ? null : ascending ? "ascending" : "descending"));
    this.filter();
  }

  filter() {
    const sought = element("find").value.trim().toLowerCase(), place = element("find-in").selectedIndex;
    const within = place > 0 ? [columns[place - 1]] : columns, [, sign, bound] = sought.match(/^([<>]=?)\s*(-?[\d.]+(?:e-?\d+)?)$/) ?? [];
    const isPast = (value) => (sign[0] === "<" ? value < Number(bound) : value > Number(bound)) || (sign[1] && value === Number(bound));
    const matches = (column, row) => (sign && column.isNumber ? isPast(column.key(row)) : column.text(row).toLowerCase().includes(sought));
    this.rows = sought ? this.order.filter((row) => within.some((column) => matches(column, row))) : this.order;
    this.show(0);
  }

  reveal(row) {
    if (!this.rows.includes(row)) {
      element("find").value = "";
      this.rows = this.order;
    }
    this.show(Math.floor(this.rows.indexOf(row) / PAGE_ROWS) * PAGE_ROWS);
  }

  show(start) {
    const count = this.rows.length, end = Math.min(start + PAGE_ROWS, count), hadFocus = this.body.contains(document.activeElement);
    this.start = start;
    this.body.replaceChildren();
    for (const row of this.rows.slice(start, end)) {
      const line = add(this.body, "tr", { tabIndex: 0, className: row === this.page.row ? "chosen" : "" });
      line.onclick = () => this.page.choose(row);
      line.onkeydown = (event) => this.step(event, row);
      for (const column of columns) {
        const text = column.text(row), cell = add(line, "td", { className: column.kind === "verdict" || column.kind === "name" ? "" : "one-line" });
        add(cell, "span", { className: column === statusColumn && STATUS_ORDER.has(text) ? text : "" }, text);
      }
      if (hadFocus && row === this.page.row) line.focus({ preventScroll: true });
    }
    element("rows-shown").textContent = count ? `${start + 1}–${end} of ${count}` : "no match";
    element("earlier").disabled = start === 0;
    element("later").disabled = end === count;
  }

  step(event, row) {
    const next = this.rows[this.rows.indexOf(row) + { Enter: 0, ArrowUp: -1, ArrowDown: 1 }[event.key]];
    if (next === undefined) return;
    event.preventDefault();
    this.page.choose(next);
  }
}
