// A .turt decoder. See docs/format.md and docs/browser.md.
const { abs, clz32, floor, imul, max, min } = Math;
const bits = (n) => 32 - clz32(n);
const ints = (length, make) => new Int32Array(length).map((_, i) => make(i));
const STEP = 2 ** 14; // work between pauses

export class DecodeError extends Error {}

function need(ok, cause = "the stream is damaged") {
	if (!ok) throw new DecodeError(cause);
}

function grown(array, length) {
	if (length < array.length) return array;
	const grown = new array.constructor(2 * length);
	grown.set(array);
	return grown;
}

const CRC = ints(256, (crc) => {
	for (let i = 0; i < 8; i++) crc = (crc >>> 1) ^ imul(crc & 1, 0xedb88320);
	return crc;
});

export function crc32(bytes, crc = 0) {
	crc = ~crc;
	for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ CRC[(crc ^ bytes[i]) & 255];
	return ~crc;
}

// The running stream's memory: constant arrays are faster.
const LINEAR = 144, USES = LINEAR + 768, CLASSES = USES + 48, HISTORY = CLASSES + 3 * 6561;
const AGREED = HISTORY + 3 * 4096, BIAS = AGREED + 588, SEEN = BIAS + 6, TAPS = SEEN + 576;
const VALUE = TAPS + 144, RANGE = VALUE + 1, ERROR = VALUE + 2, X = VALUE + 3;
const W = new Int32Array(X + 16 + 65536), TABLE = new Uint16Array(W.buffer, 4 * (X + 16));
let piece, at;
const position = () => piece.byteOffset + at;

let odds = 2 ** 29;
const UNLIKELY = ints(1024, () => {
	const chance = odds / ((2 ** 29 + odds) >> 16);
	odds -= floor(odds / 93);
	return max(chance, 1);
});
const RATE = ints(1024, (n) => 24 + 48000 / (24 + n));

function byte() {
	need(at < piece.length);
	return piece[at++];
}

function bit(logit) {
	const chance = UNLIKELY[min(abs(logit), 4095) >> 2], bound = imul(W[RANGE] >>> 16, chance);
	let b = (0 - logit) >>> 31, error = chance;
	if (W[VALUE] >>> 0 < bound >>> 0) {
		W[RANGE] = bound;
		b ^= 1;
		error = 65536 - chance;
	} else {
		W[RANGE] -= bound;
		W[VALUE] -= bound;
	}
	for (; !(W[RANGE] >> 24); W[RANGE] <<= 8) W[VALUE] = (W[VALUE] << 8) | byte();
	W[ERROR] = imul(error, 2 * b - 1);
	return b;
}

function learn(w) {
	const error = W[ERROR], n = W[w] & 1023;
	W[w] += (((imul(error, RATE[n]) + 8192) >> 14) << 10) + min((abs(error) + 4096) >> 13, 1023 - n);
}

function flag(v, w) {
	const b = bit((W[v] >> 16) + (W[w] >> 16));
	learn(v);
	learn(w);
	return b;
}

// Swap in a stream's memory for each step. Returns the bytes left.
function* run(memory, bytes, step) {
	for (let done; !done; yield 0) {
		W.set(memory);
		piece = bytes;
		at = 0;
		if (!W[RANGE]) W.set([(byte() << 24) | (byte() << 16) | (byte() << 8) | byte(), -1], VALUE);
		done = step();
		bytes = bytes.subarray(at);
		memory.set(W);
	}
	return bytes;
}

const row = (kind, half, n) => 64 * (38 * kind + 19 * half + min(n, 18));

function number(kind, a, b, plain) {
	a = row(kind, 0, a);
	b = row(kind, 1, b);
	let length = 0, size = 1;
	while (length < 30 && flag(a + length, b + length)) length++;
	if (!length) return 0;
	for (let i = 1; i < length; i++) size = 2 * size + (i > 1 ? bit(0) : flag(a + 32 + length, b + 32 + length));
	return (plain ? bit(0) : flag(a + 63, b + 63)) ? -size : size;
}

class Tree {
	memory = new Int32Array(W.length);
	size = 2;
	color = new Int32Array(8); // 4 a node
	parent = new Int32Array(2);
	index = new Int32Array(2); // in the palette
	depth = new Int32Array(2); // 96 once split
	entries = new Int32Array(2); // entry + 1, or 0
	met = [];
	direction = [];
	gap = 0;

	split({ channels, peak }) {
		const kept = this.size, age = bits(kept) >> 1;
		if (kept === this.parent.length) {
			for (const name of ["color", "parent", "index", "depth", "entries"])
				this[name] = grown(this[name], this[name].length);
		}
		this.gap = number(0, bits(abs(this.gap)), age);
		const { color, depth } = this, parent = this.parent[kept - 1] + 1 + this.gap, step = [];
		need(parent > 0 && parent < kept && depth[parent] < 96);

		let scale = 0, longest = 0, axis = 0, guess = 0, miss = 0, share = 0;
		for (let c = 0; c < 4; c++) scale = max(scale, bits(abs(color[4 * parent + c] - color[4 * (parent ^ 1) + c])));
		for (let turn = 0; turn < channels; turn++) {
			const c = channels > 2 && turn < 2 ? 1 - turn : turn;
			if (c === 3 || channels === 2) guess = 0;
			miss = number(4 + turn, turn ? bits(longest) : scale, turn > 1 ? bits(abs(miss)) : scale, !longest);
			step[c] = guess + miss;
			guess = turn ? (guess + step[c]) >> 1 : step[c];
			if (abs(step[c]) > longest) longest = abs(step[(axis = c)]);
		}
		need(longest);

		const moved = flag(row(1, 0, bits(longest)), row(1, 1, age));
		for (let turn = 0; turn < channels; turn++) {
			const c = (axis + turn) % channels;
			let shift = (abs(step[c]) * share + 128) >> 8;
			if (moved) shift += number(2 + min(turn, 1), bits(longest), bits(shift));
			if (!turn) share = floor((min(max(shift, 0), longest) << 8) / longest);
			const low = color[4 * parent + c] + (step[c] < 0 ? shift : -shift), high = low + step[c];
			need(min(low, high) >= 0 && max(low, high) <= peak);
			color[4 * kept + c] = low;
			color[4 * kept + 4 + c] = high;
		}
		this.parent[kept] = this.parent[kept + 1] = parent;
		this.index[kept] = this.index[parent];
		this.index[kept + 1] = kept >> 1;
		depth[kept] = depth[kept + 1] = depth[parent] + 1;
		depth[parent] = 96;
		this.size += 2;
		if (this.ends) this.ends[this.size >> 1] = position();
	}

	begin(kept) {
		const { color, direction } = this;
		for (let c = 0; c < 4; c++) direction[c] = color[4 * kept + 4 + c] - color[4 * kept + c];
		const longest = max(...direction.map(abs));
		for (let c = 0; c < 4; c++) direction[c] = floor((32 * direction[c]) / longest);
		while (this.met.length) this.entries[this.met.pop()] = 0;
		this.kept = kept;
		this.low = this.project(kept);
		this.high = this.project(kept + 1);
	}

	project(n) {
		let sum = 0;
		for (let c = 0; c < 4; c++) sum += imul(this.color[4 * n + c], this.direction[c]);
		return sum;
	}

	entry(n) {
		const { kept, low, high, entries } = this;
		if (entries[n]) return entries[n] - 1;
		let lean = n < kept ? 0 : n & 1 ? 257 : -257;
		if (n && n < kept && n !== this.parent[kept]) {
			const offset = 2 * this.project(n) - low - high, t = min(((16 * abs(offset)) / (high - low)) | 0, 1024);
			lean = (16 * t + 2 + (t >= 24) + (t >= 56)) * (offset > 0 ? 1 : -1);
		}
		this.met.push(n);
		return (entries[n] = (lean << 16) + (n & 65535) + 1) - 1;
	}
}

const F = [-1, 0, 1, 0, -1, 1, 1, -1, -2, 0, 2, 0, -2, -1, -2, -1, 1, 2];
const G = [0, 1, 0, -1, 1, 1, -1, -1, 0, 2, 0, -2, -1, -2, 1, 2, -2, -1];
const START = [
	[16, 11, 14, 16, 1, 8, 4, 2, -5, 1, -1, -3, -3, -4, -2, -2],
	[1, 8, 10, 9, -1, 2, 5, -2, -7, -1, 0, -1, -4, -4, -4, -2],
];
const MIX = 0x2c1b3c6d, MIX_8 = 0x7e630f21;
const states = (make) => ints(576, (i) => make((i >> 3) & 7, i & 7, i >> 6));
const NEXT = states((zeros, ones, b) =>
	b ? 8 * (zeros - (zeros > 2)) + min(ones + 1, 7) : 8 * min(zeros + 1, 7) + ones - (ones > 2));
const LEAD = states((zeros, ones) => ones - zeros);
const COARSE = states((zeros, ones) => (!ones ? min(zeros, 2) : !zeros ? 2 + min(ones, 2) : 5 + (ones > zeros)));

function recall(h) {
	const state = TABLE[h >>> 15] ^ ((h << 1) & 0xffc0);
	return state & ((state - 64) >> 31);
}

// `heads` has each color's first run, and `links` the next.
class Band {
	memory = new Int32Array(W.length);
	tails = [0, 0];
	streak = 0;
	kept = 0;
	next = 0;
	p = 0;

	constructor({ plane, tree, stride }, links, p) {
		const D = [1, stride, -1, -stride], { memory } = this;
		Object.assign(this, { plane, tree, stride, links, D, heads: ints(1, () => p), ends: tree.ends && [] });
		memory.set(ints(768, (i) => (START[min(i >> 8, 1)][i & 15] << 11) >> (max(((i >> 4) & 15) - 4, 0) >> 1)), LINEAR);
		memory.set(states((zeros, ones) => floor((320 * (ones - zeros)) / (ones + zeros + 2)) << 16), SEEN);
		for (let n = 0; n < 144; n++) {
			const frame = n >> 4, i = (n & 15) + 2 * (n > 141);
			memory[TAPS + n] = F[i] * D[frame & 3] + (frame & 4 ? -G[i] : G[i]) * D[(frame + 1) & 3];
		}
	}

	ask(p, kind, frame, side, history) {
		kind &= 3; // for the compiler
		side &= 1;
		frame &= 15;
		p &= 2 ** 30 - 1;
		const { plane, tree, streak } = this, { entries } = tree, sign = 1 - 2 * side, taps = TAPS + 16 * frame;
		const salt = 6 * this.parent + 2 * kind + side;
		let key = salt, near = 0, far = 0, pattern = 0, sum = 0, dot = 0;
		for (let i = 7; i >= 0; i--) {
			const e = entries[plane[p + W[taps + i]]] - 1, f = entries[plane[p + W[taps + i + 8]]] - 1;
			if (e === -1 || f === -1) {
				for (let i = 0; i < 16; i++) tree.entry(plane[p + W[taps + i]]);
				return this.ask(p, kind, frame, side, history);
			}
			near = imul(near + e, MIX);
			far = imul(far + f, MIX);
			sum += abs(e >> 16);
			W[X + i] = e >> 16;
			W[X + i + 8] = f >> 16;
			if (i > 3) continue;
			key = (key + imul(e, e)) | 0;
			pattern = (imul(9, pattern) + ((e << 12) >> 28)) | 0;
		}
		near += imul(9, salt) + frame;
		const h0 = imul(key, MIX), h1 = imul(near + imul(far, MIX_8), MIX), h2 = imul(near + imul(history, MIX), MIX);
		const s0 = recall(h0), s1 = recall(h1), s2 = recall(h2);
		const contrast = (sum >> 7) + 4, n = bits(contrast), level = min(2 * n + ((contrast >> (n - 2)) & 1) - 6, 15);
		const uses = USES + 16 * kind + level, linear = LINEAR + 256 * kind + 16 * level, limit = 64 * contrast;
		for (let i = 0; i < 4; i++) {
			dot = (dot + imul(W[linear + i] >> 6, (W[X + i] = min(max(W[X + i], -limit), limit)))) | 0;
			dot = (dot + imul(W[linear + i + 4] >> 6, (W[X + i + 4] = min(max(W[X + i + 4], -limit), limit)))) | 0;
			dot = (dot + imul(W[linear + i + 8] >> 6, (W[X + i + 8] = min(max(W[X + i + 8], -limit), limit)))) | 0;
			dot = (dot + imul(W[linear + i + 12] >> 6, (W[X + i + 12] = min(max(W[X + i + 12], -limit), limit)))) | 0;
		}
		const w0 = CLASSES + 6561 * kind + 3280 + imul(sign, pattern), w1 = HISTORY + 4096 * kind + (history & 4095);
		const w2 = AGREED + 49 * min(streak, 11) + 7 * COARSE[s1] + COARSE[s2], w3 = BIAS + 2 * kind + side;
		const w4 = SEEN + 64 * kind + s0, w5 = SEEN + 64 * kind + 192 + s1, w6 = SEEN + 64 * kind + 384 + s2;
		const b = bit((imul(sign, dot) >> 10) + (W[w0] >> 16) + (W[w1] >> 16) + (W[w2] >> 16)
			+ (W[w3] >> 16) + (W[w4] >> 16) + (W[w5] >> 16) + (W[w6] >> 16));
		plane[p] = this.kept + (side ^ b);

		TABLE[h0 >>> 15] = ((h0 << 1) & 0xffc0) | NEXT[64 * b + s0];
		TABLE[h1 >>> 15] = ((h1 << 1) & 0xffc0) | NEXT[64 * b + s1];
		TABLE[h2 >>> 15] = ((h2 << 1) & 0xffc0) | NEXT[64 * b + s2];
		const vote = imul(LEAD[s1] + LEAD[s2], 2 * b - 1);
		this.streak = vote > 0 ? min(streak + 1, 32) : vote ? 0 : streak >> 1;
		this.work++;
		if (abs(W[ERROR]) <= 128) return;
		learn(w0);
		learn(w1);
		learn(w2);
		const step = imul(W[ERROR], 18 + (64 >> bits(W[uses] >> 6))) >> 6, shift = max(level, 4) + 10;
		W[uses] = min(W[uses] + 1, 4096);
		W[w3] += 48 * step;
		W[w4] += 48 * step;
		W[w5] += 48 * step;
		W[w6] += 48 * step;
		for (let i = 0; i < 16; i++) W[linear + i] += (imul(W[X + i], imul(sign, step)) + (1 << (shift - 1))) >> shift;
	}

	walk(p, heading) {
		const { plane, parent, D } = this, left = plane[p], right = left ^ 1;
		for (let history = 2, idle = 0; idle++ < 2; ) {
			const a = p + D[heading], b = a + D[(heading + 1) & 3];
			if (plane[a] === parent) {
				this.ask(a, 1, heading, left & 1, history);
				idle = 0;
			}
			if (plane[b] === parent && plane[a] !== right) {
				this.ask(b, 2, heading + 4, right & 1, history);
				idle = 0;
			}
			const move = plane[a] === right ? 3 : plane[b] === left ? 1 : 0;
			if (!move && (plane[a] !== left || plane[b] !== right)) return;
			if (move < 3) p = move ? b : a;
			heading = (heading + move) & 3;
			history = (history << 2) | move;
		}
	}

	// Settle p or a span. Returns the last pixel.
	settle(p) {
		const { plane, parent, stride, tails, breaks } = this, before = plane[p - 1];
		const above = plane[p - stride - 1], below = plane[p + stride - 1], end = before < this.kept ? p : p + 512;
		let q = p;
		while (q < end && plane[q] === parent && plane[q - stride] === above && plane[q + stride] === below) q++;
		let span = q - p - 1;
		if (span >= 4) {
			const ground = (plane[p - stride] === before) + 2 * (plane[p + stride] === parent);
			const broken = flag(4 * bits(span) + ground, 48 + 2 * breaks + (before & 1));
			let low = broken ? 0 : span;
			this.work += span >> 5;
			while (broken && span > 1) {
				const half = span >> 1, b = flag(80 + 4 * bits(span) + 2 * !low + (breaks & 1), 128 + min(span, 15));
				low += b * half;
				span = b ? span - half : half;
			}
			this.breaks = (2 * breaks + broken) & 15;
			plane.fill(before, p, (p += low));
			if (!broken) return p - 1;
			plane[p] = before ^ 1;
		} else {
			const side = this.tree.entry(before) >> 16 > 0 ? 1 : 0;
			this.ask(p, 0, 8, side, !tails[side] + 2 * !tails[1 - side] + 4 * (!this.next && plane[p + 1] !== parent));
		}
		const right = plane[p - stride] === (plane[p] ^ 1);
		if (before === (plane[p] ^ 1)) this.walk(p, 1);
		if (right) this.walk(p - stride, 0);
		return p;
	}

	// Returns true when the chunk is done.
	scan(sides) {
		const { plane, links, tree, heads } = this;
		let { p, kept, parent, tails } = this;
		for (this.work = 0; this.work++ < STEP; ) {
			for (; p && (plane[p] === parent || plane[p] >= kept) && this.work < STEP; p++) {
				if (plane[p] === parent) p = this.settle(p);
				if (plane[p] === plane[p - 1]) continue;
				const side = plane[p] & 1;
				if (tails[side]) links[tails[side]] = p;
				else heads[tree.index[kept + side]] = p;
				links[(tails[side] = p)] = 0;
				sides[tree.size - 1 - kept - side] = 1;
			}
			if (this.work >= STEP) break;
			p = this.next;
			if (!p) {
				if (this.ends) this.ends[1 + (kept >> 1)] = position();
				if (kept + 2 === tree.size) return !(this.p = 0);
				kept = this.kept += 2;
				parent = this.parent = tree.parent[kept];
				p = heads[tree.index[kept]];
				heads[tree.index[kept]] = tails[0] = tails[1] = this.breaks = 0;
				if (p) tree.begin(kept);
			}
			this.next = links[p];
		}
		this.p = p;
	}
}

async function inflate(bytes) {
	if (!bytes) return;
	const reader = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate-raw")).getReader(), parts = [];
	for (let size = 0, part; (part = (await reader.read()).value); parts.push(part)) need((size += part.length) <= 2 ** 24);
	return new Uint8Array(await new Blob(parts).arrayBuffer());
}

export class Stage {
	constructor(decoder, colors, nbytes) {
		Object.assign(this, { decoder, colors, nbytes });
	}

	// Each node's value at this stage.
	table(value) {
		const { size, parent } = this.decoder.tree, table = new Int32Array(size);
		for (let n = 1; n < size; n++) table[n] = n < 2 * this.colors ? value(n) : table[parent[n]];
		table[0] = table[1];
		return table;
	}

	channel(c) {
		const { header, tree } = this.decoder;
		return this.decoder.paint(this.table((n) => tree.color[4 * n + c] - header.offset));
	}

	get rgba() {
		const { header, header: { channels, peak, offset }, tree: { color } } = this.decoder;
		let low = peak, high = 0;
		for (let n = 1; n < 2 * this.colors; n++) {
			low = min(low, color[4 * n]);
			high = max(high, color[4 * n]);
		}
		if (peak === 255 || channels > 2 || low === high) [low, high] = [0, peak];
		const levels = levelsOf(header, { values: [low - offset, high - offset], levels: [0, 255] });
		return new Uint8ClampedArray(this.decoder.paint(this.screen(levels)).buffer);
	}

	screen(levels) {
		const { header, tree } = this.decoder;
		return this.table((n) => rgbaAt(header, levels, tree.color, 4 * n));
	}
}

// The stored samples at `at` as one number, with red in the low byte and alpha in the high.
export function rgbaAt({ channels, peak, offset }, levels, samples, at) {
	const red = levels[samples[at]];
	const rgb = channels > 2 ? red | (levels[samples[at + 1]] << 8) | (levels[samples[at + 2]] << 16) : 0x10101 * red;
	const alpha = channels & 1 ? 255 : Math.round((255 * max(samples[at + channels - 1] - offset, 0)) / (peak - offset));
	return rgb | (alpha << 24);
}

export class Decoder {
	finished = false;
	blocks; // where each lies in `bytes`, if the stream is to be cut
	bytes = new Uint8Array(0);
	#length = 0;
	#at = 0;
	#checked = 0;
	#crc = 0;
	#error;
	#metadata;
	#parser;

	constructor(options) {
		this.#parser = this.#parse(options?.maxPixels || 256e6, options?.cuttable);
	}

	feed(bytes) {
		return [...this.steps(bytes)].filter((stage) => stage);
	}

	// Yields each stage, and 0 to pause.
	*steps(bytes) {
		if (this.#error) throw this.#error;
		bytes = new Uint8Array(bytes);
		this.bytes = grown(this.bytes, this.#length + bytes.length);
		this.bytes.set(bytes, this.#length);
		this.#length += bytes.length;
		try {
			for (let step; (step = this.#parser.next().value) != null; ) yield step;
		} catch (error) {
			throw (this.#error = error);
		}
	}

	close() {
		if (this.#error) throw this.#error;
		need(this.stage, "the stream is cut short");
		return this.stage;
	}

	async metadata() {
		const body = await inflate(this.#metadata);
		return body ? JSON.parse(new TextDecoder().decode(body.subarray(0, body.indexOf(10)))) : {};
	}

	async profile() {
		const body = await inflate(this.#metadata), profile = body?.subarray(body.indexOf(10) + 1);
		return profile?.length ? profile : null;
	}

	rowStart(y) {
		return (y + 2 + 2 * floor(y / this.header.band)) * this.stride + 2;
	}

	paint(table, top = 0, rows = this.header.height) {
		const { plane, header: { width } } = this, out = new Int32Array(width * rows);
		for (let y = 0, i = 0; y < rows; y++) {
			for (let p = this.rowStart(top + y), end = p + width; p < end; p++) out[i++] = table[plane[p]];
		}
		return out;
	}

	*#take(length) {
		while (this.#at + length > this.#length) yield;
		return this.bytes.subarray(this.#at, (this.#at += length));
	}

	*#number() {
		for (let value = 0, scale = 1; ; scale *= 64) {
			const [byte] = yield* this.#take(1), odd = (0x6996 >> ((byte ^ (byte >> 4)) & 15)) & 1;
			value += (byte & 63) * scale;
			need(!odd && value < 2 ** 32 && (scale < 2 ** 30 || !(byte & 64)));
			if (!(byte & 64)) return value;
		}
	}

	*#check() {
		const bytes = this.bytes.subarray(this.#checked, this.#at), check = yield* this.#take(bytes.length < 256 ? 2 : 4);
		for (let n = 0; n < bytes.length; n += 64 * STEP) {
			this.#crc = crc32(bytes.subarray(n, n + 64 * STEP), this.#crc);
			yield 0;
		}
		need(check.every((byte, i) => byte === ((this.#crc >> (8 * i)) & 255)), "a checksum is wrong");
		this.blocks?.push({ start: this.#checked, end: this.#checked + bytes.length });
		this.#checked = this.#at;
	}

	*#parse(maxPixels, cuttable) {
		if (cuttable) this.blocks = [];
		for (const byte of [84, 85, 82, 84]) need((yield* this.#take(1))[0] === byte, "not a .turt stream");
		const [version] = yield* this.#take(1), numbers = [];
		need(version === 1, `unknown version ${version}`);
		while (numbers.length < 5) numbers.push(yield* this.#number());
		const [flags, width, height, band, colors] = numbers, channels = (flags & 3) + 1, size = flags & 12 ? 2 : 1;
		const bytes = yield* this.#take(channels * size), peak = 256 ** size - 1;
		yield* this.#check();
		need(flags < 128 && ~flags & 12 && max(width, height) <= 2 ** 24 && band < height
			&& height <= 16 * (band || height) && colors && colors <= width * height);
		need(width * height <= min(maxPixels, 2 ** 29), "over maxPixels");
		const header = { flags, width, height, channels, colors, band: band || height, peak, offset: (flags & 8) << 12 };
		const tree = new Tree(), bands = [];
		for (let i = 0; i < bytes.length; i++) tree.color[4 + floor(i / size)] += bytes[i] << (8 * (i % size));
		Object.assign(this, { header, tree, bands, stride: width + 2 });
		if (cuttable) tree.ends = [];
		const plane = (this.plane = new Int32Array(this.rowStart(height - 1) + 3 * this.stride));
		yield (this.stage = new Stage(this, 1, this.#at));

		if (flags & 32) {
			const bytes = yield* this.#take(yield* this.#number());
			yield* this.#check();
			this.#metadata = bytes;
		}
		for (let y = 0, work = 0, links = new Int32Array(plane.length); y < height; y++) {
			const p = this.rowStart(y);
			plane.fill(1, p, p + width);
			if (y % header.band) links[p - this.stride] = p;
			else bands.push(new Band(this, links, p));
			if ((work += width) > STEP) yield (work = 0);
		}
		for (let done = 1; done < colors; ) {
			const lead = yield* this.#number(), sizes = [lead >>> 1], pieces = [];
			while (sizes.length < bands.length) sizes.push(yield* this.#number());
			const count = lead & 1 ? yield* this.#number() : 1, end = 2 * (done + count);
			for (const size of sizes) pieces.push(yield* this.#take(size));
			yield* this.#check();
			need(count && done + count <= colors && count <= 9 * (sizes[0] + 1));
			const first = pieces[0];
			pieces[0] = yield* run(tree.memory, pieces[0], () => {
				for (let i = 0; i < 1024 && tree.size < end; i++) tree.split(header);
				return tree.size === end;
			});
			if (cuttable) Object.assign(this.blocks.at(-1), { done, count, starts: [first, ...pieces].map((each) => each.byteOffset) });
			const sides = new Uint8Array(2 * count);
			for (const band of bands) {
				band.heads = grown(band.heads, done + count);
				need(!(yield* run(band.memory, pieces.shift(), () => band.scan(sides))).length);
			}
			need(!sides.includes(0));
			while (2 * done < end) yield (this.stage = new Stage(this, ++done, this.#at));
		}
		this.finished = true;
		yield* this.#take(1);
		need(false, "bytes follow the end");
	}
}

export function decode(bytes, options) {
	const decoder = new Decoder(options);
	for (const _ of decoder.steps(bytes));
	const { colors, rgba } = decoder.close(), { width, height } = decoder.header;
	return { width, height, colors, rgba, truncated: !decoder.finished };
}

// Await this between steps to let the page run.
let due = 0;
export async function breathe() {
	if (performance.now() < due) return;
	const { port1, port2 } = new MessageChannel();
	port2.postMessage(0);
	await new Promise((done) => (port1.onmessage = done));
	port1.close();
	due = performance.now() + 8;
}

// Showing a stage

const TAIL = [16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6].map((n) => 2 ** -n);
const QUANTILES = [0, ...TAIL, ...Array.from({ length: 31 }, (_, i) => (i + 1) / 32), ...TAIL.map((q) => 1 - q).reverse(), 1];

// The curve for a deep grey scan, from some of its rows end to end. It is that of imgclust.display.
function displayWindow(line) {
	const sorted = line.toSorted(), steps = line.map((value, i) => i && abs(value - line[i - 1])).filter(Boolean).sort();
	let low = Infinity, high = -Infinity;
	for (let i = 1; i < line.length; i++) {
		low = min(low, max(line[i - 1], line[i]));
		high = max(high, min(line[i - 1], line[i]));
	}
	if (!(low < high)) [low, high] = [sorted[0], sorted.at(-1)];
	if (low === high) return { values: [low - abs(low) - 1, high + abs(high) + 1], levels: [0, 255] };
	const noise = (steps[(steps.length - 1) >> 1] + steps[steps.length >> 1]) / 2;
	const values = QUANTILES.map((q) => min(max(sorted[floor(q * (line.length - 1))], low), high));
	const rises = [0], rests = [0], levels = [];
	for (let i = 1; i < values.length; i++) {
		const mass = QUANTILES[i] - QUANTILES[i - 1], width = values[i] - values[i - 1];
		rises[i] = rises[i - 1] + min(255 * 0.75 * mass, (10 * width) / noise);
		rests[i] = rests[i - 1] + Math.cbrt(mass * width * width);
	}
	rises.forEach((rise, i) => levels.push(rise + ((255 - rises.at(-1)) * rests[i]) / rests.at(-1)));
	return { values, levels };
}

// The 8-bit level of each stored sample, under a rising curve of true values.
export function levelsOf({ peak, offset }, { values, levels }, inverted) {
	let i = 1;
	return new Uint8ClampedArray(peak + 1).map((_, sample) => {
		const value = min(max(sample - offset, values[0]), values.at(-1));
		while (values[i] < value) i++;
		const share = (value - values[i - 1]) / (values[i] - values[i - 1]) || 0;
		const level = Math.round(levels[i - 1] + share * (levels[i] - levels[i - 1]));
		return inverted ? 255 - level : level;
	});
}

const bigEndian = (n) => Uint8Array.of(n >> 24, n >> 16, n >> 8, n);

// A zlib stream that compresses nothing.
function stored(bytes) {
	const parts = [Uint8Array.of(120, 1)];
	let a = 1, b = 0;
	for (let at = 0; at < bytes.length; a %= 65521, b %= 65521) {
		const part = bytes.subarray(at, (at += 2048)), n = part.length;
		parts.push(Uint8Array.of(at >= bytes.length, n, n >> 8, ~n, ~n >> 8), part);
		for (let i = 0; i < n; i++) b += a += part[i];
	}
	return [...parts, bigEndian((b << 16) | a)];
}

// RGBA pixels as a PNG with a stream's own channels and profile. `deflate` gives a list of byte arrays.
export async function png(pixels, width, channels, profile, deflate = stored) {
	const height = pixels.length / width, rows = new Uint8Array(height * (1 + width * channels));
	for (let p = 0, i = 1; p < pixels.length; i++) {
		for (const end = p + width; p < end; p++) {
			for (let c = 0; c < channels; c++) rows[i++] = pixels[p] >> (channels === 2 ? 24 * c : 8 * c);
		}
	}
	const text = (string) => new TextEncoder().encode(string);
	const chunk = (name, parts) => [
		bigEndian(parts.reduce((size, part) => size + part.length, 0)), name, ...parts,
		bigEndian(parts.reduce((crc, part) => crc32(part, crc), crc32(text(name)))),
	];
	const file = new Blob([
		Uint8Array.of(137), "PNG\r\n\x1a\n",
		...chunk("IHDR", [bigEndian(width), bigEndian(height), Uint8Array.of(8, [0, 4, 2, 6][channels - 1], 0, 0, 0)]),
		...(profile ? chunk("iCCP", [text("ICC\0\0"), ...(await deflate(profile))]) : []),
		...chunk("IDAT", await deflate(rows)), ...chunk("IEND", []),
	]);
	return new Blob([await file.arrayBuffer()], { type: "image/png" }); // Firefox cannot decode one of many parts
}

// Browsers apply a colour profile only to an image file, so pixels that have one go by way of a PNG.
export async function putPixels(context, pixels, width, top, channels, profile) {
	if (!profile) return context.putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, top);
	const bitmap = await createImageBitmap(await png(pixels, width, channels, profile));
	context.clearRect(0, top, width, bitmap.height);
	context.drawImage(bitmap, 0, top);
	bitmap.close();
}

// How the element shows a stage: deep grey through its display curve, and the rest as it is.
function screenLevels(stage, inverted, profile) {
	const { width, height, channels, peak, offset } = stage.decoder.header;
	let curve = { values: [0, peak - offset], levels: [0, 255] };
	if (peak > 255 && channels < 3 && !profile) {
		const count = min(height, floor(2 ** 17 / width) + 1), line = new Int32Array(count * width);
		const table = stage.table((n) => stage.decoder.tree.color[4 * n] - offset);
		for (let i = 0; i < count; i++) line.set(stage.decoder.paint(table, floor(((i + 0.5) * height) / count), 1), i * width);
		curve = displayWindow(line);
	}
	return levelsOf(stage.decoder.header, curve, inverted);
}

// <turt-image>

const STYLE = `:host{display:inline-block;overflow:clip;overflow-clip-margin:content-box}:host([hidden]){display:none}
canvas:not([hidden]){display:block;width:100%;height:100%;object-fit:inherit;object-position:inherit}`;
const REFLECTED = ["src", "alt", "loading", "width", "height"];

class TurtImage extends (globalThis.HTMLElement ?? Object) {
	static observedAttributes = [...REFLECTED, "max-pixels"];
	#canvas = Object.assign(document.createElement("canvas"), { width: 0, height: 0 });
	#fallback = document.createElement("span");
	#sheet = new CSSStyleSheet(); // unlike a <style>, no content policy forbids it
	#watcher = new IntersectionObserver((seen) => seen.some((entry) => entry.isIntersecting) && this.#near(), {
		rootMargin: "600px",
		scrollMargin: "600px",
	});
	#near;
	#request;
	#complete = true;
	#failed = false;

	static {
		for (const name of REFLECTED) {
			const size = { width: "clientWidth", height: "clientHeight" }[name];
			Object.defineProperty(this.prototype, name, {
				get() {
					const value = this.getAttribute(name) ?? "";
					return size ? this[size] || parseInt(value) || this.#canvas[name] : value;
				},
				set(value) {
					this.setAttribute(name, value);
				},
			});
		}
	}

	constructor() {
		super();
		const root = this.attachShadow({ mode: "open" });
		root.append(this.#canvas, this.#fallback);
		root.adoptedStyleSheets = [this.#sheet];
		this.#layOut();
	}

	get complete() {
		return this.#complete;
	}

	get naturalWidth() {
		return this.#canvas.width;
	}

	get naturalHeight() {
		return this.#canvas.height;
	}

	attributeChangedCallback(name) {
		if (name === "src" || (name === "max-pixels" && !this.naturalWidth)) this.#restart();
		if (name === "loading" && this.loading !== "lazy") this.#near?.();
		this.#layOut();
	}

	connectedCallback() {
		for (const name of REFLECTED.filter((name) => Object.hasOwn(this, name))) { // set before this module ran
			const value = this[name];
			delete this[name];
			this[name] = value;
		}
		if (!this.#complete && this.#request.signal.aborted) this.#restart();
	}

	disconnectedCallback() {
		queueMicrotask(() => this.isConnected || this.#request?.abort()); // unless it was only moved
	}

	// The rules that make a box behave as a picture does. The page's own rules outrank them.
	#layOut() {
		const [width, height] = ["width", "height"].map((name) => this.getAttribute(name)?.match(/^\s*([\d.]+)(%?)/));
		const length = (name, size) => (size ? `${name}:${size[1]}${size[2] || "px"};` : "");
		let rules = length("width", width) + length("height", height);
		if (this.naturalWidth) rules += `aspect-ratio:auto ${this.naturalWidth}/${this.naturalHeight}`;
		else if (width && height && !width[2] && !height[2]) rules += `aspect-ratio:auto ${width[1]}/${height[1]}`;
		this.#sheet.replaceSync(`:host{width:max-content;${rules}}${STYLE}`);
		Object.assign(this.#canvas, { hidden: this.#failed, role: this.alt ? "img" : null, ariaLabel: this.alt || null });
		this.#fallback.replaceChildren(!this.#failed ? "" : this.firstElementChild ? document.createElement("slot") : this.alt);
	}

	async #restart() {
		this.#request?.abort();
		const request = (this.#request = new AbortController());
		this.#canvas.width = this.#canvas.height = 0;
		this.#complete = !this.src;
		this.#failed = false;
		await 0; // the script that set `src` may go on to set other attributes
		if (this.#complete || request.signal.aborted) return;
		if (this.loading === "lazy") {
			this.#watcher.observe(this);
			await new Promise((near) => request.signal.addEventListener("abort", (this.#near = near)));
			this.#watcher.disconnect();
		}
		if (!request.signal.aborted) await this.#load(request.signal);
		request.abort();
	}

	async #load(signal) {
		const decoder = new Decoder({ maxPixels: +this.getAttribute("max-pixels") });
		let due = 0, stage, inverted, profile, error;
		const emit = (name) => signal.aborted || this.dispatchEvent(new CustomEvent(name, { detail: { stage, error } }));
		const paint = async () => {
			if (stage === decoder.stage || signal.aborted) return;
			const { width, height, channels } = decoder.header, rows = floor((16 * STEP) / width) + 1, start = performance.now();
			if (!stage) {
				Object.assign(this.#canvas, { width, height });
				this.#layOut();
			}
			stage = decoder.stage;
			const table = stage.screen(screenLevels(stage, inverted, profile)), context = this.#canvas.getContext("2d");
			for (let y = 0; y < height && !signal.aborted; y += rows) {
				await putPixels(context, decoder.paint(table, y, min(rows, height - y)), width, y, channels, profile);
				await breathe();
			}
			due = performance.now() + 4 * (performance.now() - start);
			emit("stage");
		};
		try {
			const response = await fetch(this.src, { signal });
			if (!response.ok) throw new Error(`HTTP ${response.status}`);
			for (let reader = response.body.getReader(), bytes; (bytes = (await reader.read()).value); await paint()) {
				for (const step of decoder.steps(bytes)) {
					if (step.colors === 2) [{ inverted }, profile] = [await decoder.metadata(), await decoder.profile()];
					if (!step && performance.now() > due) await paint();
					await breathe();
					if (signal.aborted) return;
				}
			}
			need(decoder.finished, "the stream is cut short");
		} catch (cause) {
			error = cause;
		}
		await paint();
		if (signal.aborted) return;
		this.#complete = true;
		this.#failed = !stage;
		this.#layOut();
		emit(error ? "error" : "load");
	}
}

if (!globalThis.customElements?.get("turt-image")) globalThis.customElements?.define("turt-image", TurtImage);
