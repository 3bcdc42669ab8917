// A .turt decoder and <turt-image>, in one file so that a page needs no other. See docs/format.md and docs/browser.md.
const { abs, ceil, clz32, floor, imul, max, min, round, sign } = Math;
const bits = (n) => 32 - clz32(n);
export const clamp = (x, low, high) => min(max(x, low), high);
const ints = (length, make) => new Int32Array(length).map((_, i) => make(i));
const STEP = 2 ** 14; // work between pauses
const KEPT_VOXELS = 2 ** 26;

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

// The range decoder

// The running stream's memory: constant arrays are faster. Each model lays out what follows LARGE in its own way.
const LINEAR = 144, USES = LINEAR + 768, CLASSES = USES + 48, HISTORY = CLASSES + 3 * 6561;
const AGREED = HISTORY + 3 * 4096, BIAS = AGREED + 588, SEEN = BIAS + 6, TAPS = SEEN + 576;
const VALUE = TAPS + 144, RANGE = VALUE + 1, ERROR = VALUE + 2, X = VALUE + 3, LARGE = X + 32;
const SHARED = 0, TEXTURE = 32, DIRECTION = TEXTURE + 16 * 32, SPREAD = DIRECTION + 7 * 32, USED = SPREAD + 32;
const CHANCES = USED + 2048, CHANNEL = CHANCES + 16 * 2048; // the finish's, for each channel
const W = new Int32Array(LARGE + 4 * CHANNEL), TABLE = new Uint16Array(W.buffer, 4 * LARGE, 2 ** 17);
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

function refill() {
	for (; !(W[RANGE] >> 24); W[RANGE] <<= 8) W[VALUE] = (W[VALUE] << 8) | byte();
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
	refill();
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

class Stream {
	piece = null; // its unread bytes
	error = null;

	constructor(size) {
		this.memory = new Int32Array(size);
	}

	// Take one step, with this stream's memory swapped in.
	run(step) {
		if (this.error) throw this.error;
		W.set(this.memory);
		piece = this.piece;
		at = 0;
		try {
			if (!W[RANGE]) W.set([(byte() << 24) | (byte() << 16) | (byte() << 8) | byte(), -1], VALUE);
			return step();
		} catch (error) {
			throw (this.error = error);
		} finally {
			this.piece = piece.subarray(at);
			this.memory.set(W.subarray(0, this.memory.length));
		}
	}
}

// The colour tree

const channelOf = (turn, channels) => (channels > 2 && turn < 2 ? 1 - turn : turn);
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

class Tree extends Stream {
	size = 2;
	color = new Int32Array(8); // 4 a node
	parent = new Int32Array(2);
	index = new Int32Array(2); // in the palette
	depth = new Int32Array(2); // 96 once split
	entries = new Int32Array(2); // entry + 1, or 0
	met = [];
	direction = [];
	gap = 0;

	split({ channels, peak, categorical }) {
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
			const c = channelOf(turn, channels);
			if (c === 3 || channels === 2 || categorical) guess = 0;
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

// Boundaries

// Nodes lie in `plane`, with a margin of 2. `heads` has each colour's first run, and `links` the next.
// A model adds `ask` and `look`, which returns a span, and leaves its `expected` and `ground` or else a `side`.
class Band extends Stream {
	tails = [0, 0];
	done = 0; // chunks
	kept = 0;
	parent = 0;
	next = 0;
	p = 0;
	expected = 0;
	ground = 0;
	side = 0;

	constructor({ tree, stride }, plane, links, rows, rowStart) {
		super(LARGE + 65536);
		const heads = Int32Array.of(rowStart(0)), D = [1, stride, -1, -stride];
		Object.assign(this, { plane, tree, stride, links, heads, D, ends: tree.ends && [] });
		for (let y = 0, before = 0; y < rows; y++) {
			const p = rowStart(y);
			plane.fill(1, p, p + stride - 2);
			if (y) links[before] = p;
			before = p;
		}
	}

	offset(frame, f, g) {
		return f * this.D[frame & 3] + (frame & 4 ? -g : g) * this.D[(frame + 1) & 3];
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

	// If a run of one side starts at p, add it to that side's list.
	pass(p) {
		const { plane, links, tails, kept } = this, side = plane[p] & 1;
		if (plane[p] === plane[p - 1]) return;
		if (tails[side]) links[tails[side]] = p;
		else this.heads[this.tree.index[kept + side]] = p;
		links[(tails[side] = p)] = 0;
		this.chunk.sides[kept + side - 2 * this.chunk.done] = 1;
	}

	// Settle p or a span. Returns the first pixel that is still to be passed.
	settle(p) {
		let span = this.look(p);
		const { plane, parent, stride, tails, breaks, expected, side } = this;
		if (span) {
			const broken = flag(4 * bits(span) + this.ground, 48 + 2 * breaks + (expected & 1));
			let low = broken ? 0 : span;
			this.work += span >> 5;
			while (broken && span > 1) {
				const half = span >> 1, b = flag(80 + 4 * bits(span) + 2 * !low + (breaks & 1), 128 + min(span, 15));
				low += b * half;
				span = b ? span - half : half;
			}
			this.breaks = (2 * breaks + broken) & 15;
			plane.fill(expected, p, p + low);
			if (low) this.pass(p);
			p += low;
			if (!broken) return p;
			plane[p] = expected ^ 1;
		} else {
			this.ask(p, 0, 8, side, !tails[side] + 2 * !tails[1 - side] + 4 * (!this.next && plane[p + 1] !== parent));
		}
		const right = plane[p - stride] === (plane[p] ^ 1);
		if (plane[p - 1] === (plane[p] ^ 1)) this.walk(p, 1);
		if (right) this.walk(p - stride, 0);
		return p;
	}

	// Returns true when the chunk is done.
	scan() {
		const { plane, links, tree, heads, tails, chunk } = this;
		let { p, kept, parent } = this;
		if (kept && tree.kept !== kept) tree.begin(kept); // another band has had a turn
		for (this.work = 0; this.work++ < STEP; ) {
			while (p && (plane[p] === parent || plane[p] >= kept) && this.work < STEP) {
				if (plane[p] === parent) p = this.settle(p);
				else this.pass(p++);
			}
			if (this.work >= STEP) break;
			p = this.next;
			if (!p) {
				if (this.ends) this.ends[1 + (kept >> 1)] = position();
				if (kept + 2 === 2 * (chunk.done + chunk.count)) {
					need(at === piece.length);
					return !(this.p = 0);
				}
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

	*catchUp(chunks, number) {
		for (; this.done < chunks.length; yield 0) {
			const chunk = chunks[this.done];
			if (chunk !== this.chunk) {
				Object.assign(this, { chunk, piece: chunk.pieces[number], heads: grown(this.heads, chunk.done + chunk.count) });
			}
			if (this.run(() => this.scan())) this.done++;
		}
	}
}

// The picture model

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

class PictureBand extends Band {
	streak = 0;

	constructor(...layout) {
		super(...layout);
		const { memory } = this;
		memory.set(ints(768, (i) => (START[min(i >> 8, 1)][i & 15] << 11) >> (max(((i >> 4) & 15) - 4, 0) >> 1)), LINEAR);
		memory.set(states((zeros, ones) => floor((320 * (ones - zeros)) / (ones + zeros + 2)) << 16), SEEN);
		const tap = (n) => (n & 15) + 2 * (n > 141);
		memory.set(ints(144, (n) => this.offset(n >> 4, F[tap(n)], G[tap(n)])), TAPS);
	}

	look(p) {
		const { plane, parent, stride } = this, expected = (this.expected = plane[p - 1]);
		const above = plane[p - stride - 1], below = plane[p + stride - 1], end = expected < this.kept ? p : p + 512;
		let q = p;
		while (q < end && plane[q] === parent && plane[q - stride] === above && plane[q + stride] === below) q++;
		if (q - p > 4) this.ground = (plane[p - stride] === expected) + 2 * (plane[p + stride] === parent);
		else this.side = this.tree.entry(expected) >> 16 > 0 ? 1 : 0;
		return q - p > 4 ? q - p - 1 : 0;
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
}

// The shape model

const SHAPE_BACK = [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2];
const SHAPE_F = [-1, 1, 0, 1, 2, 0, -1, 1, 0, -1, 1, 1, -1, 0, 0, 0];
const SHAPE_G = [0, 0, -1, -1, 0, 0, 0, 0, -1, 1, 1, -1, -1, 0, 1, -1];
const SHAPE_TAPS = Int32Array.of(0x03f33c3f, 0xfc03fcf3, 0, 0xcccf, 0x03fc0fc3, 0x3c000c03);
const ASKED = Int32Array.of(123, 3, 8187, 3, 7, 31);

class ShapeBand extends Band {
	constructor(decoder, ...layout) {
		super(decoder, ...layout);
		const { categorical, depth, height } = decoder.header, behind = depth ? (height + 2) * this.stride : 0;
		Object.assign(this, { categorical, behind });
		const tap = (n, i) => this.offset(n >> 4, SHAPE_F[i], SHAPE_G[i]) - SHAPE_BACK[i] * behind;
		this.memory.set(ints(144, (n) => tap(n, n & 15)), TAPS);
	}

	code(n) {
		if (n >= this.kept) return 2 + (n & 1);
		if (!n || n === this.parent) return 0;
		return this.categorical ? 1 : this.tree.entry(n) >> 16 > 0 ? 3 : 2;
	}

	look(p) {
		const { plane, parent, kept, stride, behind } = this;
		const expected = (this.expected = plane[p - 1] >= kept ? plane[p - 1] : plane[p - stride]), other = expected ^ 1;
		this.side = expected >= kept ? expected & 1 : this.code(plane[p - behind]) === 3 ? 1 : 0;
		if (expected < kept) return 0;
		let q = p;
		for (; q < p + 512 && plane[q] === parent; q++) {
			if (plane[q - stride] === other || plane[q - behind] === other || plane[q - behind + stride] === other) break;
		}
		this.ground = (plane[p - behind] === expected) + (plane[q - 1 - behind] === expected)
			+ (plane[q - 1 - stride] === expected);
		return q - p;
	}

	ask(p, kind, frame, side, history) {
		const { plane } = this, taps = TAPS + 16 * frame, asked = (history << 3) | (side << 2) | kind;
		let pattern = 0, logit = 0;
		for (let i = 0; i < 16; i++) pattern |= this.code(plane[p + W[taps + i]]) << (2 * i);
		if (side) pattern ^= (pattern >> 1) & 0x55555555;
		for (let j = 0; j < 6; j++) {
			W[X + j] = LARGE + ((imul(pattern & SHAPE_TAPS[j], MIX) + imul(8 * (asked & ASKED[j]) + j, MIX_8)) >>> 16);
			logit += W[W[X + j]] >> 16;
		}
		plane[p] = this.kept + (side ^ bit(logit));
		this.work++;
		if (abs(W[ERROR]) <= 512) return;
		W[ERROR] += W[ERROR] >> 1;
		for (let j = 0; j < 6; j++) learn(W[X + j]);
	}
}

// The finish

const ALL = 65520 << 7, FIRST = Int32Array.of(0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 40);
const EXTRA = Int32Array.of(0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5);
const V = new Int32Array(32), MISSES = new Int32Array(32), PARTNERS = new Int32Array(32);
const OFFSETS = new Int32Array(64); // of the taps from a pixel: inside the plane, and then at its edge
const AROUND = Array.from({ length: 81 }, (_, i) => ({ dy: floor(i / 9) - 4, dx: (i % 9) - 4 }))
	.sort((a, b) => a.dy ** 2 + a.dx ** 2 - b.dy ** 2 - b.dx ** 2);
const KNOWN = AROUND.filter(({ dy, dx }) => (dy || dx) < 0);
const FLAT_TAPS = tapsOf(KNOWN.slice(0, 32));
const DEEP_TAPS = tapsOf(KNOWN.slice(0, 12), AROUND.slice(0, 11), AROUND.slice(0, 9));
const log = (x) => 4 * bits(x) + (((x << 3) >> bits(x)) & 3) - 4;

// From the steps in the plane itself, in A and in B.
function tapsOf(...planes) {
	const taps = planes.flatMap((steps, plane) => steps.map((step) => ({ ...step, plane })));
	return taps.map(({ dy, dx, plane }) => {
		const [y, x] = abs(dx) > abs(dy) ? [dy, dx - sign(dx)] : [dy - sign(dy), dx];
		const partner = taps.findIndex((tap) => tap.plane === plane && tap.dy === y && tap.dx === x);
		return { dy, dx, plane, partner: max(partner, 0) };
	});
}

function plain(n) {
	if (!n) return 0;
	const unit = W[RANGE] >>> n, slot = min(((W[VALUE] >>> 0) / unit) >>> 0, (1 << n) - 1);
	W[VALUE] -= imul(slot, unit);
	W[RANGE] = unit;
	refill();
	return slot;
}

function token(model, a, b) {
	const unit = W[RANGE] >>> 16, target = ((W[VALUE] >>> 0) / unit) | 0;
	const rateA = min(bits(W[model + USED + a] + 2), 9), rateB = min(bits(W[model + USED + b] + 2), 9);
	if (rateA < 9) W[model + USED + a]++;
	if (rateB < 9) W[model + USED + b]++;
	a = model + CHANCES + 16 * a;
	b = model + CHANCES + 16 * b;
	let t = 0, low = 0, high = 65536; // a table's first chance stays 0
	for (let u = 1; u < 16; u++) {
		const edge = ((W[a + u] + W[b + u]) >> 8) + u, goal = edge > target ? ALL : 0;
		if (goal) high = min(high, edge);
		else (low = edge), (t = u);
		W[a + u] += (goal - W[a + u]) >> rateA;
		W[b + u] += (goal - W[b + u]) >> rateB;
	}
	W[VALUE] -= imul(low, unit);
	W[RANGE] = imul(high - low, unit);
	refill();
	return t;
}

// Decode a pixel from its taps' samples and misses. Returns its sample, and its miss in the high half.
function finishSample(turn, top) {
	const model = LARGE + CHANNEL * (turn & 3);
	let spread = 0, texture = 0, missed = 0, dot = 0;
	for (let i = 0; i < 32; i++) {
		texture = (texture + abs((W[X + i] = V[i] - V[PARTNERS[i]]))) | 0;
		spread = (spread + imul(W[model + SPREAD + i] >> 14, MISSES[i])) | 0;
		missed = (missed + MISSES[i]) | 0;
	}
	const scale = min((spread >> 9) + 1, 65535), base = turn ? V[12] : 0;
	let north = V[0], west = V[1], northWest = V[2], northEast = V[3];
	const across = abs(north - northWest) + (turn ? 2 * abs(base - V[14]) : abs(north - northEast));
	const down = abs(west - northWest) + (turn ? 2 * abs(base - V[13]) : abs(north - V[4]));
	if (turn) {
		north -= V[13];
		west -= V[14];
		northWest -= V[17];
		northEast -= V[18];
	}
	const T = model + TEXTURE + 32 * clamp(((log(texture + 10) - log(2 * scale + 10)) >> 1) + 4, 0, 15);
	const slant = log(16 * across + scale + 8) - log(16 * down + scale + 8);
	const D = model + DIRECTION + 32 * clamp((3 * slant + 28) >> 3, 0, 6);
	for (let i = 0; i < 32; i++) dot = (dot + imul((W[model + SHARED + i] + W[T + i] + W[D + i]) >> 12, W[X + i])) | 0;
	const mean = clamp(16 * base + 8 * (north + west) + (dot >> 10), 0, 16 * top);

	const flat = (west === northWest ? 1 : 0) + (north === northWest ? 2 : 0) + (north === northEast ? 4 : 0);
	const repeat = base + (north === northWest ? west : north);
	const nearest = (mean + 8) >> 4, way = mean < 16 * nearest ? -1 : 1;
	const level = log(scale), shift = max(bits(scale) - 5, 0);
	const fraction = shift ? 0 : min(abs(mean - 16 * nearest) >> 1, 3);
	let place = clamp(imul(way, repeat - nearest), -3, 3) + 3, sample = repeat;
	if (shift) place = repeat === nearest ? 1 : repeat === 0 || repeat === top ? 2 : 0;
	const t = token(model, 4 * level + fraction, 256 + 7 * (8 * (level >> 1) + flat) + place);
	if (t === 14) sample = plain(bits(top));
	else if (t < 14) {
		const distance = (FIRST[t] << shift) + plain(shift + EXTRA[t]);
		sample = nearest + imul(distance & 1 ? way : -way, (distance + 1) >> 1);
	}
	sample = clamp(sample, 0, top);

	const off = 16 * sample - mean, limit = scale + (scale >> 1);
	const norm = texture + 3 * scale + 4, mass = missed + 8 * scale;
	const step = floor((clamp(off, -limit, limit) * 2 ** 28) / (norm * norm)) | 0;
	const widen = floor((min(abs(off) - scale, 3 * scale) * 2 ** 29) / (mass * mass)) | 0;
	for (let i = 0; i < 32; i++) {
		const change = imul(W[X + i], step);
		W[model + SHARED + i] += change >> 6;
		W[T + i] += change >> 8;
		W[D + i] += change >> 8;
		W[model + SPREAD + i] = clamp(W[model + SPREAD + i] + (imul(MISSES[i], widen) >> 10), 0, 1 << 24);
	}
	return sample | (min((abs(off) + 1) >> 1, 32767) << 16);
}

// A band's exact samples. `cells` holds a plane of zeros, and then the last few planes in a ring.
class Finish extends Stream {
	values = [];
	done = 0; // planes
	p = 0;

	constructor(header, piece, samples, height) {
		const { channels, width } = header, area = width * height, planes = samples.length / area;
		super(LARGE + channels * CHANNEL);
		const ring = min(planes, 2 * channels + 1), cells = new Int32Array((1 + ring) * area);
		Object.assign(this, { header, piece, samples, height, area, planes, ring, cells });
		for (let model = LARGE; model < this.memory.length; model += CHANNEL) {
			this.memory.fill(2 ** 21, model + SPREAD, model + SPREAD + 8);
			this.memory.set(ints(16 * 2048, (i) => (i & 15) * (ALL / 16)), model + CHANCES);
		}
	}

	readValues() {
		const count = number(0, 0, 0), { peak } = this.header;
		need(count > 0 && count <= peak + 1);
		let last = -1, gap = 0;
		return ints(count, () => {
			gap = number(1, bits(gap), 0);
			need(gap >= 0 && (last += 1 + gap) <= peak);
			return last;
		});
	}

	atEdge(taps, starts, p, y, x) {
		const { width } = this.header;
		for (let i = 0; i < 32; i++) {
			const { dy, dx, plane } = taps[i];
			let q = clamp(y + dy, 0, this.height - 1) * width + clamp(x + dx, 0, width - 1);
			if (!plane && q >= p) q = x ? p - 1 : y ? p - width : -starts[0];
			OFFSETS[32 + i] = starts[plane] + q - p;
		}
	}

	// Decode at most `most` more pixels of the current plane, and return how many.
	readPlane(most) {
		const { header: { width, channels, depth }, height, area, cells, samples, done } = this, turn = done % channels;
		const backs = [0, turn ? 1 : channels, [2 * channels, channels, 2, 2][turn]], values = this.values[turn];
		const starts = backs.map((back) => (back > done ? 0 : 1 + ((done - back) % this.ring)) * area);
		const taps = turn || depth ? DEEP_TAPS : FLAT_TAPS, reach = taps === DEEP_TAPS ? 2 : 4;
		taps.forEach(({ dy, dx, plane, partner }, i) => {
			OFFSETS[i] = starts[plane] + dy * width + dx;
			PARTNERS[i] = partner;
		});
		const first = this.p, end = min(first + most, area), out = (done - turn) * area + channelOf(turn, channels);
		for (let p = first, y = floor(p / width), x = p % width; p < end; p++) {
			const edge = x < reach || y < reach || x >= width - reach || y >= height - reach ? 32 : 0;
			if (edge) this.atEdge(taps, starts, p, y, x);
			for (let i = 0; i < 32; i++) {
				const cell = cells[p + OFFSETS[edge + i]];
				V[i] = cell & 65535;
				MISSES[i] = cell >> 16;
			}
			samples[out + p * channels] = values[(cells[starts[0] + p] = finishSample(turn, values.length - 1)) & 65535];
			if (++x === width) (x = 0), y++;
		}
		if (!(this.p = end % area)) this.done++;
		return end - first;
	}

	*readUpTo(planes) {
		for (; this.done < planes || this.error; yield 0) {
			this.run(() => {
				while (this.values.length < this.header.channels) this.values.push(this.readValues());
				for (let left = STEP / 2; left && this.done < planes; ) left -= this.readPlane(left);
				if (this.done < this.planes) return;
				need(at === piece.length);
				this.cells = null;
			});
		}
	}
}

// Streams and their stages

function drained(steps) {
	for (let step; ; ) if ((step = steps.next()).done) return step.value;
}

async function inflate(bytes) {
	if (!bytes) return;
	const reader = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate-raw")).getReader(), parts = [];
	for (let size = 0, part; (part = (await reader.read()).value); parts.push(part)) {
		need((size += part.length) <= 2 ** 24);
	}
	return new Uint8Array(await new Blob(parts).arrayBuffer());
}

// Some rows of nodes, each as its entry in `table`.
export function mapRows({ cells, start }, width, top, rows, table) {
	const out = new Int32Array(width * rows);
	for (let y = 0, i = 0; y < rows; y++) {
		for (let p = start(top + y), end = p + width; p < end; p++) out[i++] = table[cells[p]];
	}
	return out;
}

export class Stage {
	constructor(decoder, colors, nbytes, z = decoder.header.depth >> 1) {
		Object.assign(this, { decoder, colors, nbytes, z, isFinish: colors > decoder.header.colors });
	}

	slice(z) {
		if (!(Number.isInteger(z) && z >= 0 && z < (this.decoder.header.depth || 1))) throw new RangeError(`no slice ${z}`);
		return new Stage(this.decoder, this.colors, this.nbytes, z);
	}

	// Decode what this slice needs, with pauses.
	steps() {
		return this.isFinish ? this.decoder.samples(this.z) : this.decoder.nodes(this.z);
	}

	// Each node's value at this stage.
	table(value) {
		const { size, parent } = this.decoder.tree, table = new Int32Array(size);
		for (let n = 1; n < size; n++) table[n] = n < 2 * this.colors ? value(n) : table[parent[n]];
		table[0] = table[1];
		return table;
	}

	// A function that gives some rows, in which a pixel is `value(samples, at)` of its stored samples.
	painter(value) {
		const { header: { width, height, channels }, tree } = this.decoder, source = drained(this.steps());
		const table = this.isFinish || this.table((n) => value(tree.color, 4 * n));
		return (top = 0, rows = height) => {
			if (!this.isFinish) return mapRows(source, width, top, rows, table);
			const out = new Int32Array(width * rows);
			for (let i = 0; i < out.length; i++) out[i] = value(source, (top * width + i) * channels);
			return out;
		};
	}

	channel(c) {
		const { offset } = this.decoder.header;
		return this.painter((samples, at) => samples[at + c] - offset)();
	}

	screen(levels) {
		const { header } = this.decoder;
		return this.painter((samples, at) => rgbaAt(header, levels, samples, at));
	}

	get rgba() {
		const { header, header: { channels, peak, offset } } = this.decoder;
		let values = [-offset, peak - offset];
		if (peak > 255 && channels < 3) {
			const greys = this.channel(0), low = greys.reduce((a, b) => min(a, b)), high = greys.reduce((a, b) => max(a, b));
			if (low < high) values = [low, high];
		}
		return new Uint8ClampedArray(this.screen(levelsOf(header, { values, levels: [0, 255] }))().buffer);
	}
}

// The header's numbers by name, if the format allows them.
function describe(version, numbers) {
	const [flags, width, height, band, colors, ...added] = numbers;
	const [depth = 0, cell = 1, arrayType = 0, metadataAfter = 1, finishColors = 0] = added;
	const channels = (flags & 3) + 1, exact = !!(flags & 16), categorical = !!(flags & 128);
	const pixels = width * height * (depth || 1);
	const columns = ceil(width / cell), length = depth || ceil(height / cell), each = band || length;
	need(flags < (version > 1 ? 512 : 128) && ~flags & 12 && width && height && max(width, height) <= 2 ** 24);
	need(cell && cell <= 4096 && (cell === 1 || !(depth || exact || categorical)) && depth <= 2 ** 16 && arrayType <= 12);
	need(band < length && length <= (depth ? 256 : 16) * each);
	need((depth ? (each + 2) * (height + 2) * (width + 2) : pixels) <= 2 ** 29);
	need(metadataAfter && metadataAfter <= colors && colors <= min(depth ? pixels : columns * length, 2 ** 29));
	need(!categorical || ((flags & 12) === 4 && arrayType));
	need(!finishColors || (exact && !categorical && colors < finishColors && finishColors <= pixels
		&& width * (depth ? height : each) <= 2 ** 27));
	const alpha = !(channels & 1 || flags & 384);
	return {
		width, height, depth, channels, colors, finishColors, categorical, alpha, cell, arrayType, metadataAfter, numbers,
		peak: flags & 12 ? 65535 : 255, offset: (flags & 8) << 12, band: each, bands: ceil(length / each), columns, length,
		shownChannels: categorical ? 3 : (channels > 2 ? 3 : 1) + alpha,
	};
}

export class Decoder {
	finished = false;
	bytes = new Uint8Array(0);
	chunks = [];
	packedMetadata;
	#length = 0;
	#at = 0;
	#checked = 0;
	#crc = 0;
	#error;
	#parser;
	#plane; // a picture's nodes
	#links;
	#samples; // its finish
	#finishPieces;
	#parts = new Map(); // the bands and their finishes, from the least recently used

	// `cuttable` notes where each stream stands after each split.
	constructor(options) {
		this.#parser = this.#parse(options?.maxPixels, options?.cuttable);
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
		const body = await inflate(this.packedMetadata);
		return body ? JSON.parse(new TextDecoder().decode(body.subarray(0, body.indexOf(10)))) : {};
	}

	async profile() {
		const body = await inflate(this.packedMetadata), profile = body?.subarray(body.indexOf(10) + 1);
		return profile?.length ? profile : null;
	}

	// Band b, with all of its chunks decoded.
	*band(b) {
		const { header: { depth, height, band, length, categorical }, stride } = this, size = min(band, length - b * band);
		const made = this.#part(`band ${b}`, () => {
			const plane = this.#plane ?? new Int32Array(((size + 2) * (height + 2) + 3) * stride);
			const links = depth ? new Int32Array(plane.length) : (this.#links ??= new Int32Array(plane.length));
			const skipped = depth ? 2 * (height + 2) * stride : this.#rowStart(b * band, band) - this.#rowStart(0, band);
			const start = (y) => skipped + this.#rowStart(y, depth ? height : band);
			const Model = depth || categorical ? ShapeBand : PictureBand;
			return new Model(this, plane, links, depth ? size * height : size, start);
		});
		yield* made.catchUp(this.chunks, b);
		return made;
	}

	// The picture's nodes, or those of slice z: row y begins at `cells[start(y)]`.
	*nodes(z) {
		const { header: { width, height, depth, band, cell, length }, stride } = this;
		if (depth) {
			const { plane } = yield* this.band(floor(z / band)), first = ((z % band) + 2) * (height + 2) * stride;
			return { cells: plane, start: (y) => first + this.#rowStart(y, height) };
		}
		if (cell === 1) return { cells: this.#plane, start: (y) => this.#rowStart(y, band) };
		const nodeAt = (row, x) => this.#plane[this.#rowStart(row, band) + floor(x / cell)];
		const cells = ints(length * width, (i) => nodeAt(floor(i / width), i % width));
		return { cells, start: (y) => floor(y / cell) * width };
	}

	// The finish's stored samples, of the picture or of slice z, with channels together.
	*samples(z) {
		const { header, header: { width, height, depth, channels, band } } = this, size = width * height * channels;
		if (!depth) return this.#samples;
		const b = floor(z / band), slices = min(band, depth - b * band);
		const make = () => new Finish(header, this.#finishPieces[b], this.#array(slices * size), height);
		const finish = this.#part(`finish ${b}`, make);
		yield* finish.readUpTo(((z % band) + 1) * channels);
		return finish.samples.subarray((z % band) * size, ((z % band) + 1) * size);
	}

	#array(length) {
		return new (this.header.peak > 255 ? Uint16Array : Uint8Array)(length);
	}

	#rowStart(y, rowsBetweenMargins) {
		return (y + 2 + 2 * floor(y / rowsBetweenMargins)) * this.stride + 2;
	}

	// A volume keeps only so many slabs.
	#part(name, make) {
		const { width, height, depth, band } = this.header, part = this.#parts.get(name) ?? make();
		this.#parts.delete(name);
		this.#parts.set(name, part);
		const [oldest] = this.#parts.keys();
		if (depth && this.#parts.size > max(2, KEPT_VOXELS / (width * height * band))) this.#parts.delete(oldest);
		return part;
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
		this.#checked = this.#at;
	}

	*#readHeader(maxPixels, cuttable) {
		for (const byte of [84, 85, 82, 84]) need((yield* this.#take(1))[0] === byte, "not a .turt stream");
		const [version] = yield* this.#take(1), numbers = [];
		need(version === 1 || version === 2, `unknown version ${version}`);
		while (numbers.length < 5 * version) numbers.push(yield* this.#number());
		const size = numbers[0] & 12 ? 2 : 1, color = yield* this.#take(((numbers[0] & 3) + 1) * size);
		yield* this.#check();
		const header = describe(version, numbers), { width, height, depth, length, band } = header, tree = new Tree(LARGE);
		need(width * height * (depth || 1) <= (maxPixels || (depth ? 500e6 : 256e6)), "over maxPixels");
		color.forEach((byte, i) => (tree.color[4 + floor(i / size)] += byte << (8 * (i % size))));
		Object.assign(this, { header, tree, stride: header.columns + 2 });
		if (cuttable) tree.ends = [];
		if (!depth) this.#plane = new Int32Array(this.#rowStart(length - 1, band) + 3 * this.stride);
	}

	*#readChunk() {
		const lead = yield* this.#number(), sizes = [lead >>> 1], pieces = [];
		while (sizes.length < this.header.bands) sizes.push(yield* this.#number());
		const count = lead & 1 ? yield* this.#number() : 1;
		for (const size of sizes) pieces.push(yield* this.#take(size));
		yield* this.#check();
		return { count, pieces };
	}

	// Returns the colours after the chunk. A volume's boundaries wait until a slice is asked for.
	*#readSplits(done) {
		const { header, tree } = this, { count, pieces } = yield* this.#readChunk(), end = 2 * (done + count);
		need(count && done + count <= header.colors && count <= 9 * (pieces[0].length + 1));
		const treePiece = (tree.piece = pieces[0]), sides = new Uint8Array(2 * count);
		for (; tree.size < end; yield 0) {
			tree.run(() => {
				for (let i = 0; i < 1024 && tree.size < end; i++) tree.split(header);
			});
		}
		this.chunks.push({ done, count, treePiece, pieces: [tree.piece, ...pieces.slice(1)], sides });
		if (!header.depth) {
			for (let b = 0; b < header.bands; b++) yield* this.band(b);
			need(!sides.includes(0));
		}
		return done + count;
	}

	*#readFinish() {
		const { header, header: { width, height, depth, channels, band } } = this;
		const { count, pieces } = yield* this.#readChunk();
		need(count === 1);
		this.#finishPieces = pieces;
		if (depth) return;
		const samples = this.#array(width * height * channels), row = width * channels;
		for (const [b, piece] of pieces.entries()) {
			const own = samples.subarray(b * band * row, (b + 1) * band * row);
			yield* new Finish(header, piece, own, own.length / row).readUpTo(channels);
		}
		this.#samples = samples;
	}

	*#parse(maxPixels, cuttable) {
		yield* this.#readHeader(maxPixels, cuttable);
		const { colors, finishColors, metadataAfter, numbers: [flags] } = this.header;
		for (let done = 0, reached = 1; ; reached = yield* this.#readSplits(done)) {
			while (done < reached) yield (this.stage = new Stage(this, ++done, this.#at));
			if (flags & 32 && done >= metadataAfter && !this.packedMetadata) {
				const bytes = yield* this.#take(yield* this.#number());
				yield* this.#check();
				this.packedMetadata = bytes;
			}
			if (done === colors) break;
		}
		if (finishColors) {
			yield* this.#readFinish();
			yield (this.stage = new Stage(this, finishColors, this.#at));
		}
		this.finished = true;
		yield* this.#take(1);
		need(false, "bytes follow the end");
	}
}

export function decode(bytes, options) {
	const decoder = new Decoder(options);
	drained(decoder.steps(bytes));
	const last = decoder.close(), { colors, rgba } = last.slice(options?.slice ?? last.z);
	const { width, height, depth } = decoder.header;
	return { width, height, depth, colors, rgba, truncated: !decoder.finished };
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

// Run steps without holding up the page. Returns their result, or nothing if they are no longer `wanted`.
export async function slowly(steps, wanted = () => true) {
	for (; wanted(); await breathe()) {
		const { done, value } = steps.next();
		if (done) return value;
	}
}

// Showing a stage

// Black for 0, and else a bright hue, as in the label files of `segment`.
function labelRgba(channels, samples, at) {
	const hue = (samples[at] * 0.6180339887498949) % 1, lit = samples.subarray(at, at + channels).some(Boolean);
	const part = (from) => round(255 * (1 - 0.75 * clamp(abs(((6 * hue - from + 9) % 6) - 3) - 1, 0, 1)));
	return (lit && part(0) | (part(2) << 8) | (part(4) << 16)) | (255 << 24);
}

// The stored samples at `at` as one number, with red in the low byte and alpha in the high.
export function rgbaAt({ channels, peak, offset, alpha, categorical }, levels, samples, at) {
	if (categorical) return labelRgba(channels, samples, at);
	const red = levels[samples[at]];
	const rgb = channels > 2 ? red | (levels[samples[at + 1]] << 8) | (levels[samples[at + 2]] << 16) : 0x10101 * red;
	return rgb | ((alpha ? round((255 * max(samples[at + channels - 1] - offset, 0)) / (peak - offset)) : 255) << 24);
}

const TAIL = [16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6].map((n) => 2 ** -n);
const BODY = Array.from({ length: 31 }, (_, i) => (i + 1) / 32);
const QUANTILES = [0, ...TAIL, ...BODY, ...TAIL.map((q) => 1 - q).reverse(), 1];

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
	const values = QUANTILES.map((q) => clamp(sorted[floor(q * (line.length - 1))], low, high));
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
		const value = clamp(sample - offset, values[0], values.at(-1));
		while (values[i] < value) i++;
		const share = (value - values[i - 1]) / (values[i] - values[i - 1]) || 0;
		const level = round(levels[i - 1] + share * (levels[i] - levels[i - 1]));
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
	const { width, height, channels, peak, offset, categorical } = stage.decoder.header;
	let curve = { values: [0, peak - offset], levels: [0, 255] };
	if (peak > 255 && channels < 3 && !profile && !categorical) {
		const count = min(height, floor(2 ** 17 / width) + 1), line = new Int32Array(count * width);
		const paint = stage.painter((samples, at) => samples[at] - offset);
		for (let i = 0; i < count; i++) line.set(paint(floor(((i + 0.5) * height) / count), 1), i * width);
		curve = displayWindow(line);
	}
	return levelsOf(stage.decoder.header, curve, inverted);
}

// <turt-image>

const STYLE = `:host{display:inline-block;overflow:clip;overflow-clip-margin:content-box}:host([hidden]){display:none}
canvas:not([hidden]){display:block;width:100%;height:100%;object-fit:inherit;object-position:inherit}`;
const REFLECTED = ["src", "alt", "loading", "width", "height", "slice"];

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
	#repaint; // for a volume, which keeps its decoder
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
		if (name === "slice") this.#repaint?.();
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
		queueMicrotask(() => this.isConnected || this.#complete || this.#request?.abort()); // unless it was only moved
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
		const fallback = this.firstElementChild ? document.createElement("slot") : this.alt;
		this.#fallback.replaceChildren(this.#failed ? fallback : "");
	}

	async #restart() {
		this.#request?.abort();
		const request = (this.#request = new AbortController());
		this.#canvas.width = this.#canvas.height = 0;
		this.#complete = !this.src;
		this.#failed = this.#repaint = null;
		await 0; // the script that set `src` may go on to set other attributes
		if (this.#complete || request.signal.aborted) return;
		if (this.loading === "lazy") {
			this.#watcher.observe(this);
			await new Promise((near) => request.signal.addEventListener("abort", (this.#near = near)));
			this.#watcher.disconnect();
		}
		if (!request.signal.aborted) await this.#load(request);
	}

	async #paint(stage, { inverted, profile }, signal) {
		const { width, height, shownChannels } = stage.decoder.header, rows = floor((16 * STEP) / width) + 1;
		if (!(await slowly(stage.steps(), () => !signal.aborted)) || signal.aborted) return;
		if (!this.naturalWidth) {
			Object.assign(this.#canvas, { width, height });
			this.#layOut();
		}
		const paint = stage.screen(screenLevels(stage, inverted, profile)), context = this.#canvas.getContext("2d");
		for (let y = 0; y < height && !signal.aborted; y += rows) {
			await putPixels(context, paint(y, min(rows, height - y)), width, y, shownChannels, profile);
			await breathe();
		}
	}

	async #load(request) {
		const { signal } = request, decoder = new Decoder({ maxPixels: +this.getAttribute("max-pixels") });
		let due = 0, look = {}, stage, painting, error;
		const emit = (name) => signal.aborted || this.dispatchEvent(new CustomEvent(name, { detail: { stage, error } }));
		const paintLatest = async () => {
			const { stage: latest, packedMetadata: packed, header } = decoder, start = performance.now();
			if (!latest) return;
			const asked = parseInt(this.slice), z = asked >= 0 ? min(asked, max(header.depth - 1, 0)) : latest.z;
			if (packed === look.packed && latest.colors === stage?.colors && z === stage.z) return;
			if (packed !== look.packed) look = { ...(await decoder.metadata()), profile: await decoder.profile(), packed };
			await this.#paint(latest.slice(z), look, signal);
			stage = latest.slice(z);
			due = performance.now() + 4 * (performance.now() - start);
			emit("stage");
		};
		const paint = () => (painting = Promise.allSettled([painting]).then(paintLatest));
		try {
			const response = await fetch(this.src, { signal });
			if (!response.ok) throw new Error(`HTTP ${response.status}`);
			for (let reader = response.body.getReader(), bytes; (bytes = (await reader.read()).value); await paint()) {
				for (const step of decoder.steps(bytes)) {
					if (!step && performance.now() > due) await paint();
					await breathe();
					if (signal.aborted) return;
				}
			}
			need(decoder.finished, "the stream is cut short");
		} catch (cause) {
			error = cause;
		}
		await paint().catch((cause) => (error ??= cause));
		if (signal.aborted) return;
		if (decoder.header?.depth) this.#repaint = () => paint().catch((cause) => ((error = cause), emit("error")));
		this.#complete = true;
		this.#failed = !stage;
		this.#layOut();
		emit(error ? "error" : "load");
		if (error && !this.#repaint) request.abort();
	}
}

if (!globalThis.customElements?.get("turt-image")) globalThis.customElements?.define("turt-image", TurtImage);
