// The histogram of one column, which the reader may change.

const BINS = 24, LOG_SPAN = 50; // positive values that span more than this factor get a logarithmic axis

class Histogram {
  #bars = make("div", { className: "bars" });
  #scale = make("div", { className: "scale" });
  #binOf = () => -1;

  constructor(name) {
    const options = columns.map((each) => new Option(each.name + (each.unit && ` (${each.unit})`), each.name));
    const select = make("select", { ariaLabel: "Column to count" }, ...options);
    select.value = name;
    select.onchange = () => this.#count(column(select.value).values);
    select.onchange();
    $("#histograms").append(make("div", {}, select, this.#bars, this.#scale));
  }

  #count(values) {
    let low = Infinity, high = -Infinity;
    for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    const log = low > 0 && high > LOG_SPAN * low;
    const [warp, unwarp] = log ? [Math.log, Math.exp] : [Number, Number];
    const start = warp(low), width = (warp(high) - start) / BINS || 1;
    this.#binOf = (row) => Math.min(BINS - 1, Math.floor((warp(values[row]) - start) / width));
    const counts = new Uint32Array(BINS);
    for (let row = 0; row < count; row++) counts[this.#binOf(row)]++;
    const most = Math.max(...counts), edge = (bin) => format(unwarp(start + bin * width));
    const bar = (regions, bin) => {
      const style = `height: ${regions && Math.max(2, (100 * regions) / most)}%`;
      return make("div", { style, title: `${edge(bin)} to ${edge(bin + 1)}: ${regions}` });
    };
    this.#bars.replaceChildren(...Array.from(counts, bar));
    const notes = most ? [format(low), `${log ? "log, " : ""}peak ${most}`, format(high)] : [];
    this.#scale.replaceChildren(...notes.map((note) => make("span", {}, note)));
  }

  light(row) {
    const lit = this.#binOf(row);
    [...this.#bars.children].forEach((bar, bin) => bar.classList.toggle("lit", bin === lit));
  }
}

