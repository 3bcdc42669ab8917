// The scan with its regions. Only the pixels on screen are painted, so the cost does not grow with the regions.

const FILL = 90, LIT_FILL = 110; // opacities out of 255
const MOST_ZOOM = 64; // screen pixels to one of the scan
const RING = 18; // the radius of the circle that points out a region too small to find

class Picture {
  mode = "outlines";
  lit = -1;
  slice = -1;
  #stage = $("#stage");
  #loaded = null; // the slice that is on screen
  #zoom = 1;
  #centre = { x: about.shape[2] / 2, y: about.shape[1] / 2 };
  #request = 0; // for the next frame, if one is due
  #stale = true; // more has changed than the lit region
  #loading = false;

  constructor() {
    new ResizeObserver(() => this.repaint()).observe(this.#stage);
  }

  // While a slider moves faster than slices unpack, those between are passed over.
  async show(slice) {
    this.slice = slice;
    if (this.#loading) return;
    this.#loading = true;
    while (this.#loaded?.slice !== this.slice) {
      const next = this.slice;
      const parts = [createImageBitmap(embedded("picture", next)), inflated(Uint32Array, "rows", next)];
      const [bitmap, rows] = await Promise.all(parts);
      this.#loaded?.bitmap.close();
      this.#loaded = { slice: next, bitmap, rows };
      this.repaint();
    }
    this.#loading = false;
  }

  // Where the scan's corner is on the stage, and the size of its pixels there.
  get #frame() {
    const { clientWidth: width, clientHeight: height } = this.#stage;
    const [down, across] = about.steps;
    const scale = this.#zoom * Math.min(width / (about.shape[2] * across), height / (about.shape[1] * down));
    const dx = scale * across, dy = scale * down;
    return { width, height, dx, dy, left: width / 2 - this.#centre.x * dx, top: height / 2 - this.#centre.y * dy };
  }

  #pointOf(event) {
    const { left, top, dx, dy } = this.#frame, box = this.#stage.getBoundingClientRect();
    return { x: (event.clientX - box.left - left) / dx, y: (event.clientY - box.top - top) / dy };
  }

  rowAt(event) {
    const { x, y } = this.#pointOf(event), [, height, width] = about.shape;
    if (!this.#loaded || x < 0 || y < 0 || x >= width || y >= height) return -1;
    return this.#loaded.rows[Math.floor(y) * width + Math.floor(x)] - 1;
  }

  zoomAt(event, factor) {
    const before = this.#pointOf(event);
    this.#zoom = Math.max(1, this.#zoom * Math.min(factor, MOST_ZOOM / this.#frame.dx));
    const after = this.#pointOf(event);
    this.#moveTo(this.#centre.x + before.x - after.x, this.#centre.y + before.y - after.y);
  }

  drag(right, down) {
    const { dx, dy } = this.#frame;
    this.#moveTo(this.#centre.x - right / dx, this.#centre.y - down / dy);
  }

  reset() {
    this.#zoom = 1;
    this.drag(0, 0);
  }

  // Move to a region if its middle is out of sight.
  reveal(row) {
    const [, top, bottom, left, right] = places.subarray(5 * row), frame = this.#frame;
    const x = (left + right) / 2, y = (top + bottom) / 2;
    const aside = Math.abs(x - this.#centre.x) * frame.dx > frame.width / 2;
    if (aside || Math.abs(y - this.#centre.y) * frame.dy > frame.height / 2) this.#moveTo(x, y);
  }

  #moveTo(x, y) {
    const { width, height, dx, dy } = this.#frame;
    const within = (at, half, size) => (2 * half >= size ? size / 2 : Math.min(Math.max(at, half), size - half));
    this.#centre = { x: within(x, width / dx / 2, about.shape[2]), y: within(y, height / dy / 2, about.shape[1]) };
    this.repaint();
  }

  light(row) {
    this.lit = row;
    this.#schedule();
  }

  repaint() {
    this.#stale = true;
    this.#schedule();
  }

  #schedule() {
    this.#request ||= requestAnimationFrame(() => {
      this.#request = 0;
      const frame = this.#frame, { width, height } = frame;
      if (!this.#loaded || !width || !height) return;
      const cleared = (name) => Object.assign($(name), { width, height }).getContext("2d");
      if (this.#stale) {
        const base = Object.assign(cleared("#base"), { imageSmoothingEnabled: frame.dx < 1 });
        base.drawImage(this.#loaded.bitmap, frame.left, frame.top, about.shape[2] * frame.dx, about.shape[1] * frame.dy);
        const paint = { inner: this.mode === "fill" ? FILL : 0, rim: this.mode === "none" ? 0 : 255 };
        cleared("#marks").putImageData(this.#regions(frame, paint), 0, 0);
      }
      this.#stale = false;
      this.#paintLit(cleared("#lit"), frame);
      this.#stage.dataset.slice = this.#loaded.slice;
    });
  }

  // On a layer of its own, and only within its box, so that pointing costs next to nothing.
  #paintLit(layer, frame) {
    if (this.lit < 0) return;
    const [, top, bottom, left, right] = places.subarray(5 * this.lit);
    const [x0, x1] = [left, right].map((x) => frame.left + x * frame.dx);
    const [y0, y1] = [top, bottom].map((y) => frame.top + y * frame.dy);
    const x = Math.max(0, Math.floor(x0)), width = Math.min(frame.width, Math.ceil(x1)) - x;
    const y = Math.max(0, Math.floor(y0)), height = Math.min(frame.height, Math.ceil(y1)) - y;
    if (width <= 0 || height <= 0) return;
    const box = { ...frame, width, height, left: frame.left - x, top: frame.top - y };
    layer.putImageData(this.#regions(box, { inner: LIT_FILL, rim: 255, only: this.lit + 1 }), x, y);
    if (Math.hypot(x1 - x0, y1 - y0) > 1.6 * RING) return;
    layer.arc((x0 + x1) / 2, (y0 + y1) / 2, RING, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [["black", 4], ["white", 2]]) {
      Object.assign(layer, { strokeStyle, lineWidth }).stroke();
    }
  }

  // `inner` and `rim` are opacities. With `only`, one region is painted, and its rim is white.
  #regions({ width, height, left, top, dx, dy }, { inner, rim, only = 0 }) {
    const image = new ImageData(width, height), pixels = new Uint32Array(image.data.buffer);
    const { rows } = this.#loaded, [, scanHeight, scanWidth] = about.shape;
    const tints = about.palette.map(([red, green, blue]) => red | (green << 8) | (blue << 16));
    const xs = Int32Array.from({ length: width + 2 }, (_, x) => Math.floor((x - 0.5 - left) / dx));
    const line = (y) => {
      const at = Math.floor((y + 0.5 - top) / dy), found = new Int32Array(width + 2);
      if (at < 0 || at >= scanHeight) return found;
      for (let x = 0; x < width + 2; x++) if (xs[x] >= 0 && xs[x] < scanWidth) found[x] = rows[at * scanWidth + xs[x]];
      return found;
    };
    let above = line(-1), here = line(0);
    for (let y = 0; y < height; y++) {
      const below = line(y + 1);
      for (let x = 1; x <= width; x++) {
        const row = here[x];
        if (!row || (only && row !== only)) continue;
        const edge = here[x - 1] !== row || here[x + 1] !== row || above[x] !== row || below[x] !== row;
        pixels[y * width + x - 1] = (only && edge ? 0xffffff : tints[colours[row - 1]]) | ((edge ? rim : inner) << 24);
      }
      [above, here] = [here, below];
    }
    return image;
  }
}

