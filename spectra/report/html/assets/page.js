// The chosen sample, which every part of the page follows.
class Page {
  constructor() {
    this.row = data.first;
    this.figures = data.views.map((view) => new Figure(view, this));
    this.table = new SampleTable(this);
    for (const link of document.querySelectorAll("a[data-row]")) {
      link.onclick = (event) => {
        event.preventDefault();
        this.choose(Number(link.dataset.row));
      };
    }
    element("close").onclick = () => element("chosen").classList.remove("open");
    addEventListener("beforeprint", () => this.figures.filter((figure) => figure.isStale).forEach((figure) => figure.draw()));
    addEventListener("resize", () => matchMedia("print").matches || this.redraw(...this.figures.filter((figure) => figure.node.clientWidth && figure.width !== figure.node.clientWidth)));
    this.choose(this.row, { quietly: true });
  }

  // On a narrow screen the sample's panel slides over the page, unless it is chosen `quietly`.
  choose(row, { quietly = false } = {}) {
    this.row = row;
    this.describe(row);
    this.table.reveal(row);
    if (!quietly) element("chosen").classList.add("open");
    for (const link of document.querySelectorAll("a[data-row]")) link.classList.toggle("chosen", Number(link.dataset.row) === row);
    for (const figure of this.figures) if (!figure.view.follows) figure.mark();
    this.redraw(...this.figures.filter((figure) => figure.view.follows));
  }

  verdictsOf(row) {
    const said = columns.filter((column) => column.kind === "verdict" && !["", "no"].includes(column.text(row)));
    const first = said.filter((column, place) => said.findIndex((other) => other.text(row) === column.text(row)) === place || column.text(row).length < 4);
    return first.map((column) => `${column.name}: ${column.text(row)}`);
  }

  describe(row) {
    const [heading, verdicts, list] = ["chosen-name", "chosen-verdicts", "chosen-columns"].map(element), status = statusColumn?.text(row);
    heading.textContent = data.names[row];
    verdicts.replaceChildren();
    list.replaceChildren();
    if (status) add(verdicts, "b", { className: STATUS_ORDER.has(status) ? status : "ok" }, status);
    for (const text of this.verdictsOf(row).slice(status ? 1 : 0)) add(verdicts, "span", {}, text);
    for (const column of columns.slice(1).filter((one) => one.kind !== "verdict" && one.text(row))) {
      add(list, "dt", {}, column.name);
      add(list, "dd", {}, column.text(row));
    }
  }

  // One at a time and the nearest to the screen first, so that the page answers meanwhile.
  async redraw(...figures) {
    for (const figure of figures) figure.isStale = true;
    if (document.body.ariaBusy === "true") return;
    document.body.ariaBusy = "true";
    const distance = ({ node }) => Math.max(node.getBoundingClientRect().top - innerHeight, -node.getBoundingClientRect().bottom, 0);
    for (;;) {
      await new Promise((resume) => setTimeout(resume));
      const [next] = this.figures.filter((figure) => figure.isStale).sort((one, other) => distance(one) - distance(other));
      if (!next) break;
      try {
        await next.draw();
      } catch (error) {
        reportError(error); // and go on to the others
      }
    }
    document.body.ariaBusy = "false";
  }
}

const page = new Page();
