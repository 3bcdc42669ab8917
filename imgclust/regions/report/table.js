// The sortable table. Only the rows in sight are in the document; two empty ones stand for the rest.

const ROW_HEIGHT = 22, SPARE_ROWS = 2;

class RegionTable {
  #list = $("#list");
  #order = Uint32Array.from({ length: count }, (_, row) => row); // the row at each place
  #lit = -1;
  #drawn = "";

  constructor() {
    let total = 0;
    for (const each of columns) {
      const header = make("th", { scope: "col" }, make("button", {}, each.name, make("small", {}, each.unit)));
      const width = Math.max(each.name === "class" ? 56 : 80, 20 + 8 * each.name.length);
      header.style.width = `${width}px`;
      header.onclick = () => this.#sort(each.values, header);
      $("thead tr").append(header);
      total += width;
    }
    $("table").style.width = `${total}px`;
    $("th").setAttribute("aria-sort", "ascending");
    this.#list.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(this.#list);
  }

  // The first click puts the largest on top. Empty cells always come last.
  #sort(values, header) {
    const sign = header.getAttribute("aria-sort") === "descending" ? 1 : -1;
    $("th[aria-sort]").removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = Float64Array.from(values, (value) => (Number.isNaN(value) ? Infinity : sign * value));
    this.#order.sort((a, b) => keys[a] - keys[b] || a - b);
    this.#list.scrollTop = 0;
    this.#drawn = "";
    this.#draw();
  }

  // The row that many places after this one.
  after(row, places) {
    return this.#order[Math.min(Math.max(this.#order.indexOf(row) + places, 0), count - 1)] ?? -1;
  }

  light(row, scroll) {
    this.#lit = row;
    if (scroll && row >= 0) {
      const top = this.#order.indexOf(row) * ROW_HEIGHT, room = this.#list.clientHeight - $("thead").offsetHeight;
      const offset = top - this.#list.scrollTop;
      if (offset < 0 || offset + ROW_HEIGHT > room) this.#list.scrollTop = top - room / 2;
    }
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#list.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(count, first + Math.ceil(this.#list.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    if (this.#drawn !== `${first} ${end}`) {
      this.#drawn = `${first} ${end}`;
      const gap = (rows) => make("tr", { ariaHidden: true, style: `height: ${rows * ROW_HEIGHT}px` }, make("td"));
      const lines = Array.from(this.#order.subarray(first, end), (row) => this.#line(row));
      $("tbody").replaceChildren(gap(first), ...lines, gap(count - end));
    }
    for (const line of $("tbody").children) line.classList.toggle("lit", line.dataset.row === String(this.#lit));
  }

  #line(row) {
    const text = ({ name, values }) => (name === "touches_border" ? (values[row] ? "yes" : "no") : format(values[row]));
    const style = `height: ${ROW_HEIGHT}px; --colour: rgb(${about.palette[colours[row]]})`;
    const line = make("tr", { style }, ...columns.map((each) => make("td", {}, text(each))));
    line.dataset.row = row;
    return line;
  }
}

