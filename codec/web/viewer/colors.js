// The colour tree, drawn as an icicle with the first colour on top, and the palette in the order of its leaves.
import { clamp } from "../turt.js";
import { $, clearPlot, counted, grouped, setText, theme, watcher } from "./dom.js";
import { litNode } from "./picture.js";
import { atFinish, isCurrent } from "./sheet.js";
import { onUpdate, state, update } from "./state.js";
import { about, ancestorAt, decoder, describeNode, describeSamples, firstChild, isLeaf, nodePixels } from "./stream.js";
import { hexOf, nodeRgba } from "./tones.js";

const SMALLEST_SWATCH = 4, LARGEST_SWATCH = 60;

// The layout of the stage shown. A node spans `leafCount` leaves from `firstLeaf`.
const leafCount = new Int32Array(2 * about.colors), firstLeaf = new Int32Array(2 * about.colors);
const nodeDepth = new Uint8Array(2 * about.colors), leafNodes = new Int32Array(about.colors);
const layoutChanged = watcher(), plotsChanged = watcher();
let treeRows, swatches;

function layOut() {
	const { colors } = state, { parent } = decoder.tree;
	if (!layoutChanged(colors)) return;
	leafCount.fill(1, 0, 2 * colors);
	for (let kept = 2 * colors - 2; kept; kept -= 2) leafCount[parent[kept]] = leafCount[kept] + leafCount[kept + 1];
	treeRows = 1;
	for (let node = 1; node < 2 * colors; node++) {
		if (node > 1) {
			firstLeaf[node] = firstLeaf[parent[node]] + (node & 1) * leafCount[node - 1];
			nodeDepth[node] = nodeDepth[parent[node]] + 1;
		}
		if (leafCount[node] === 1) leafNodes[firstLeaf[node]] = node;
		treeRows = Math.max(treeRows, nodeDepth[node] + 1);
	}
}

// The node above this leaf at this depth.
function nodeAbove(leaf, depth) {
	layOut();
	let node = leafNodes[clamp(Math.floor(leaf), 0, state.colors - 1)];
	while (nodeDepth[node] > depth) node = decoder.tree.parent[node];
	return node;
}

function drawCell(context, node, [x, y, width, height]) {
	const size = Math.min(width, height), gap = size > 16 ? 2 : size > 6 ? 1 : 0;
	const snap = (at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
	context.beginPath();
	context.roundRect(snap(x), snap(y), snap(x + width) - snap(x) - gap, snap(y + height) - snap(y) - gap, 1.5 * gap);
	for (const style of nodeRgba[node] >>> 24 < 255 ? ["#8b919a", hexOf(nodeRgba[node])] : [hexOf(nodeRgba[node])]) {
		context.fillStyle = style;
		context.fill();
	}
	if (gap < 2) return;
	context.strokeStyle = "#ffffff18"; // so that dark colours show against the panel
	context.stroke();
}

function outline(context, [x, y, width, height], style) {
	for (const [lineWidth, strokeStyle] of [[4, theme("panel")], [2, style]]) {
		Object.assign(context, { lineWidth, strokeStyle });
		context.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), Math.max(height - 3, 1));
	}
}

function drawTree(marked) {
	const { context, width, height } = clearPlot($("tree")), { colors } = state;
	const unit = width / colors, step = height / treeRows;
	const box = (node, toBottom) => {
		const top = nodeDepth[node] * step;
		return [firstLeaf[node] * unit, top, leafCount[node] * unit, toBottom ? height - top : step];
	};
	const draw = (node) => {
		const last = isLeaf(node, colors) || leafCount[node] * unit < 1.5; // a branch too thin to see is one bar
		drawCell(context, node, box(node, last));
		if (!last) [firstChild[node], firstChild[node] + 1].forEach(draw);
	};
	draw(1);
	const justSplit = colors < about.colors && decoder.tree.parent[2 * colors - 1];
	if (marked) outline(context, box(marked, true), "#fff");
	else if (justSplit) outline(context, box(justSplit, true), theme("accent"));
}

function drawPalette(marked) {
	const { context, width, height } = clearPlot($("palette")), { colors } = state;
	let across = Math.max(1, Math.ceil(width / LARGEST_SWATCH));
	const room = () => across * Math.max(1, Math.floor(height / (width / across)));
	while (room() < colors && width / across > SMALLEST_SWATCH) across++;
	const every = Math.max(colors / room(), 1), size = width / across;
	const box = (i) => [(i % across) * size, Math.floor(i / across) * size, size, size];
	swatches = { across, size, every };
	for (let i = 0; i < Math.min(colors, room()); i++) drawCell(context, leafNodes[Math.floor(i * every)], box(i));
	if (leafCount[marked] === 1 && marked) outline(context, box(Math.floor(firstLeaf[marked] / every)), "#fff");
	setText("palette-note", every > 1 ? `${grouped(room())} shown` : "");
}

function treeNodeAt({ offsetX, offsetY, target }) {
	const depth = Math.max(Math.floor((offsetY / target.clientHeight) * treeRows), 0);
	return nodeAbove((offsetX / target.clientWidth) * state.colors, depth);
}

function swatchAt({ offsetX, offsetY }) {
	const { across, size, every } = swatches;
	const leaf = every * (Math.floor(offsetY / size) * across + Math.floor(offsetX / size));
	return leaf < state.colors ? nodeAbove(leaf, Infinity) : 0;
}

// Move the pinned colour to its parent (-1) or its first child (1).
export function climbTree(direction) {
	const node = ancestorAt(state.pinned, state.colors) || 1;
	const next = direction < 0 ? decoder.tree.parent[node] : isLeaf(node, state.colors) ? 0 : firstChild[node];
	update({ pinned: next || node, pointed: 0 });
}

// Move it to its neighbour on the left (-1) or right (1).
export function crossTree(direction) {
	layOut();
	const node = ancestorAt(state.pinned, state.colors) || 1;
	const leaf = firstLeaf[node] + (direction < 0 ? -1 : leafCount[node]);
	update({ pinned: nodeAbove(leaf, isLeaf(node, state.colors) ? Infinity : nodeDepth[node]), pointed: 0 });
}

// The pixel under the pointer, with its node at this stage.
function probed() {
	const { probe, view } = state, { width, height, depth, channels } = decoder.header;
	const x = Math.floor((probe?.x - view.x) / view.scale), y = Math.floor((probe?.y - view.y) / view.scale);
	if (!(x >= 0 && x < width && y >= 0 && y < height && isCurrent())) return null;
	const { z, nodes, exact, original } = state.sheet, last = nodes.cells[nodes.start(y) + x] || 1;
	const node = ancestorAt(last, state.colors), at = (y * width + x) * channels;
	let value = atFinish() ? describeSamples(exact.samples, at) : describeNode(node);
	if (state.comparing && probe.x < Math.round(state.wipe * view.width)) value = `stage ${value}`;
	else if (state.comparing) value = `original ${original ? describeSamples(original.samples, at) : describeNode(last)}`;
	return { node, text: `${x}, ${y}${depth ? `, ${z}` : ""}   ${value}` };
}

function describeSplit() {
	const kept = 2 * state.colors - 2, swatch = (node) => {
		const element = Object.assign(document.createElement("span"), { textContent: describeNode(node) });
		element.style.setProperty("--swatch", hexOf(nodeRgba[node]));
		return element;
	};
	if (atFinish()) return [`One last step made it exact. The tree ends at ${counted(about.colors, "colour")}.`];
	if (!kept) return ["It starts as ", swatch(1)];
	const opening = decoder.header.categorical ? "The set shown as " : "";
	return [opening, swatch(decoder.tree.parent[kept]), " split into ", swatch(kept), " and ", swatch(kept + 1)];
}

export function startColors() {
	for (const [id, nodeAt] of [["tree", treeNodeAt], ["palette", swatchAt]]) {
		$(id).onpointermove = (event) => update({ pointed: nodeAt(event) });
		$(id).onpointerleave = () => update({ pointed: 0 });
		$(id).onclick = (event) => update({ pinned: nodeAt(event) === state.pinned ? 0 : nodeAt(event) });
	}
}

onUpdate(() => {
	const pixel = probed(), marked = litNode() || pixel?.node || 0;
	setText("probe", pixel?.text ?? "");
	if (!plotsChanged(state.stage, marked, state.loaded, state.sheet, state.view.width, state.view.height)) return;
	$("split").replaceChildren(...describeSplit());
	layOut();
	drawTree(marked);
	drawPalette(marked);
	if (!marked) return setText("chosen", `Point at a ${about.noun} to light its pixels.`);
	const share = state.loaded && `${grouped(nodePixels[marked])} ${decoder.header.depth ? "voxels" : "px"}`;
	const split = firstChild[marked] && `split at stage ${grouped(firstChild[marked] / 2 + 1)}`;
	setText("chosen", [describeNode(marked), share, split].filter(Boolean).join(" \u00b7 "));
});
