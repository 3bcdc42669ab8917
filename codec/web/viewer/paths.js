// A stage's new boundary as the turtle's paths: the same ones as Python's Stage.paths.
import { decoder, stageTable } from "./stream.js";

const KEPT = 1, BORN = 2, WALKED = 4; // a cell holds its side, and a bit from WALKED up for each heading walked
const CELLS = 1 << 17; // between pauses
export const EAST = [1, 0, -1, 0], SOUTH = [0, 1, 0, -1]; // for headings right, down, left, up

// Yields now and then. Returns {starts, headings}: x, y and the end in `headings` of each path, and every move.
export function* tracePaths(colors, { cells: plane, start }) {
	const { width, height } = decoder.header, stride = width + 2;
	const table = stageTable(colors, (node) => (node > 1 && node >> 1 === colors - 1 ? KEPT + (node & 1) : 0));
	const cells = new Uint8Array(stride * (height + 2)), steps = Int32Array.of(1, stride, -1, -stride);
	const side = (p) => cells[p] & 3, starts = [];
	let edges = 0, length = 0;

	const markRow = (from, p) => {
		for (const end = p + width; p < end; p++) {
			const cell = (cells[p] = table[plane[from++]]);
			if (cell) edges += (cell + cells[p - 1] === KEPT + BORN) + (cell + cells[p - stride] === KEPT + BORN);
		}
	};
	for (let y = 0; y < height; y++) {
		markRow(start(y), (y + 1) * stride + 1);
		if (y % Math.ceil(CELLS / width) === 0) yield;
	}
	const headings = new Uint8Array(edges);

	// The turn made with p on the left hand: 0 for none, 1 for right, 3 for left, or -1 at the region's rim.
	const turnFrom = (p, heading) => {
		const left = side(p), right = left ^ 3, a = p + steps[heading], b = a + steps[(heading + 1) & 3];
		return side(a) === right ? 3 : side(b) === left ? 1 : side(a) === left && side(b) === right ? 0 : -1;
	};
	const follow = (p, heading) => {
		starts.push((p % stride) - 1 + (heading >> 1), Math.floor(p / stride) - (heading % 3 ? 1 : 0));
		while (!(cells[p] & (WALKED << heading))) {
			cells[p] |= WALKED << heading;
			headings[length++] = heading;
			const turn = turnFrom(p, heading);
			if (turn < 0) break;
			if (turn < 3) p += steps[heading] + turn * steps[(heading + 1) & 3];
			heading = (heading + turn) & 3;
		}
		starts.push(length);
	};
	const search = (p, end, loops) => {
		for (; p < end; p++) {
			if (side(p) !== KEPT) continue;
			if (!((cells[p - 1] | cells[p + 1] | cells[p - stride] | cells[p + stride]) & BORN)) continue;
			for (let heading = 0; heading < 4; heading++) {
				const across = p + steps[(heading + 1) & 3];
				if (side(across) !== BORN || cells[p] & (WALKED << heading)) continue;
				if (loops || turnFrom(across, (heading + 2) & 3) < 0) follow(p, heading);
			}
		}
	};
	for (const loops of [false, true]) { // paths with ends go first, so that none is entered in its middle
		for (let p = 0; p < cells.length && length < edges; p += CELLS) {
			search(p, Math.min(p + CELLS, cells.length), loops);
			yield;
		}
	}
	return { starts, headings };
}
