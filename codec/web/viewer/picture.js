// Drawing the picture. Only the viewport's pixels are looked up, so a frame costs the same at any picture size.
import { breathe, clamp } from "../turt.js";
import { $, nextFrame, pixelBuffer, watcher } from "./dom.js";
import { atFinish, isOwnOriginal } from "./sheet.js";
import { onUpdate, state } from "./state.js";
import { ancestorAt, decoder, stageTable } from "./stream.js";
import { nodeRgba } from "./tones.js";
import { covered } from "./view.js";

const MOST_TAPS = 6; // a side, when a screen pixel averages several of the picture's
const BRIEF = 120; // ms; an averaged frame that takes longer gets a rough one first

export const litNode = () => ancestorAt(state.pointed || state.pinned, state.colors);

// All but the lit colour fade into a veil that contrasts with it.
function stageColors() {
	const lit = litNode();
	if (!lit) return stageTable(state.colors, (node) => nodeRgba[node]);
	const brightness = (rgba) => 0.3 * (rgba & 255) + 0.59 * ((rgba >> 8) & 255) + 0.11 * ((rgba >> 16) & 255);
	const veil = brightness(nodeRgba[lit]) < 90 && nodeRgba[lit] >>> 24 > 127 ? 205 : 8;
	const inside = new Uint8Array(2 * state.colors);
	return stageTable(state.colors, (node) => {
		inside[node] = node === lit || inside[decoder.tree.parent[node]];
		if (inside[node]) return nodeRgba[node];
		return (255 << 24) | (0x010101 * Math.round(veil + 0.17 * brightness(nodeRgba[node])));
	});
}

// The picture's row or column under each tap of each screen pixel.
function tapPlaces(room, origin, scale, size, taps) {
	return new Int32Array(room * taps).map((_, i) => clamp(Math.floor(((i + 0.5) / taps - origin) / scale), 0, size - 1));
}

function copyRow(pixels, at, { cells, start, table }, [y], columns, left, right) {
	const first = start(y);
	if (table) for (let x = left; x < right; x++) pixels[at + x] = table[cells[first + columns[x]]];
	else for (let x = left; x < right; x++) pixels[at + x] = cells[first + columns[x]];
}

function averageRow(pixels, at, { cells, start, table }, rows, columns, left, right) {
	const taps = rows.length, firsts = rows.map(start);
	for (let x = left; x < right; x++) {
		let red = 0, green = 0, blue = 0, weight = 0;
		for (let j = 0; j < taps; j++) {
			for (let i = x * taps; i < (x + 1) * taps; i++) {
				const cell = cells[firsts[j] + columns[i]], rgba = table ? table[cell] : cell, alpha = rgba >>> 24;
				red += alpha * (rgba & 255);
				green += alpha * ((rgba >> 8) & 255);
				blue += alpha * ((rgba >> 16) & 255);
				weight += alpha;
			}
		}
		const rgb = (red / weight) | ((green / weight) << 8) | ((blue / weight) << 16);
		pixels[at + x] = rgb | ((weight / taps / taps) << 24);
	}
}

// Fill the buffer, yielding after each row.
function* sample(pixels, { view, stage, original, wipe }, taps) {
	const { left, top, right, bottom } = covered(view), { width, height } = decoder.header;
	const columns = tapPlaces(view.width, view.x, view.scale, width, taps);
	const rows = tapPlaces(view.height, view.y, view.scale, height, taps);
	const middle = original ? clamp(Math.round(wipe * view.width), left, right) : right;
	const fill = taps > 1 ? averageRow : copyRow;
	pixels.fill(0);
	for (let y = top; y < bottom; y++) {
		const at = y * view.width, some = rows.subarray(y * taps, (y + 1) * taps);
		if (taps === 1 && y > top && rows[y] === rows[y - 1]) {
			pixels.copyWithin(at, at - view.width, at);
			continue;
		}
		fill(pixels, at, stage, some, columns, left, middle);
		if (original) fill(pixels, at, original, some, columns, middle, right);
		yield;
	}
}

const screenResized = watcher(), colorsChanged = watcher(), framingChanged = watcher();
let screenBuffer, screenTable, recolored, reframed, drawing, slow;

async function drawPicture() {
	drawing = true;
	for (; recolored || reframed; await nextFrame()) {
		const { view, wipe, loaded, sheet } = state, taps = loaded ? Math.min(Math.ceil(1 / view.scale), MOST_TAPS) : 1;
		if (screenResized(view.width, view.height)) screenBuffer = pixelBuffer($("picture"), view.width, view.height);
		if (recolored || !loaded) screenTable = stageColors();
		const split = { ...sheet.nodes, table: screenTable };
		const stage = (atFinish() && !litNode() && sheet.exact) || split;
		const original = state.comparing && (isOwnOriginal ? { ...split, table: nodeRgba } : sheet.original);
		const scene = { view, stage, original, wipe };
		const rough = taps === 1 || reframed || slow;
		const overtaken = () => reframed || (rough && recolored);
		recolored = reframed = false;
		if (rough) {
			for (const _ of sample(screenBuffer.pixels, scene, 1));
			screenBuffer.show();
		}
		if (taps === 1) continue;
		const start = performance.now();
		for (const _ of sample(screenBuffer.pixels, scene, taps)) {
			await breathe();
			if (overtaken()) break;
		}
		if (overtaken()) continue;
		slow = performance.now() - start > BRIEF;
		screenBuffer.show();
	}
	drawing = false;
}

onUpdate(() => {
	if (colorsChanged(state.stage, litNode(), state.loaded, state.sheet)) recolored = true;
	if (framingChanged(state.view, state.comparing, state.wipe)) reframed = true;
	if (!drawing && (recolored || reframed)) drawPicture();
});
