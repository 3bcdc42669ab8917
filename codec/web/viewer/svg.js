// A stage as solid polygons, laid out as by the `decode` command.
import { mapRows } from "../turt.js";
import { decoder, stageTable } from "./stream.js";
import { hexOf, nodeRgba } from "./tones.js";

const MOST_LAYERS = 12;

// Add the outlines of each colour in `table` to its list in `rings`. Colour 0 has none. Yields now and then.
function* traceOutlines(nodes, table, rings) {
	const { width, height } = decoder.header, stride = width + 2, steps = [1, stride, -1, -stride];
	const cells = new Int32Array(stride * (height + 2)), walked = new Uint8Array(cells.length);
	for (let y = 0; y < height; y++) cells.set(mapRows(nodes, width, y, 1, table), (y + 1) * stride + 1);
	// Clockwise from the top edge of `first`, with the colour on the right hand.
	const ringFrom = (first) => {
		let ring = `M${(first % stride) - 1} ${Math.floor(first / stride) - 1}`, p = first, heading = 0, length = 0;
		do {
			if (!heading) walked[p] = 1;
			length++;
			const ahead = p + steps[heading], beyond = ahead + steps[(heading + 3) & 3];
			const turn = cells[ahead] !== cells[first] ? 1 : cells[beyond] === cells[first] ? 3 : 0;
			if (turn !== 1) p = turn ? beyond : ahead;
			if (turn) [ring, length] = [`${ring}${"hv"[heading & 1]}${heading < 2 ? length : -length}`, 0];
			heading = (heading + turn) & 3;
		} while (p !== first || heading);
		return `${ring}z`;
	};
	for (let y = 1; y <= height; y++) {
		for (let p = y * stride + 1, end = p + width; p < end; p++) {
			if (cells[p] && cells[p] !== cells[p - stride] && !walked[p]) (rings[cells[p] - 1] ??= []).push(ringFrom(p));
		}
		yield;
	}
}

// For each layer, a table from a colour to 1 + the colour whose path covers it there, or to 0.
// A colour lies under those that were split from it, so that no background shows through the seams.
function* stackedLayers(colors) {
	const { parent, index } = decoder.tree, depths = new Uint8Array(colors), under = new Int32Array(colors);
	for (let color = 1; color < colors; color++) {
		const from = index[parent[2 * color]];
		under[color] = depths[from] < MOST_LAYERS ? from : under[from];
		depths[color] = depths[under[color]] + 1;
	}
	let cover = under.map((_, color) => color);
	for (let layer = depths.reduce((a, b) => Math.max(a, b)); layer >= 0; layer--) {
		yield cover.map((color) => (depths[color] === layer ? color + 1 : 0));
		cover = cover.map((color) => (depths[color] === layer ? under[color] : color));
	}
}

// Yields now and then. Returns the file's parts.
export function* drawSvg(colors, nodes) {
	const { header: { width, height }, tree: { index } } = decoder, palette = new Int32Array(colors), rings = [];
	for (let node = 1; node < 2 * colors; node++) palette[index[node]] = nodeRgba[node];
	const opaque = palette.every((rgba) => rgba >>> 24 === 255);
	for (const layer of opaque ? stackedLayers(colors) : [palette.map((rgba, color) => rgba >>> 24 && color + 1)]) {
		yield* traceOutlines(nodes, stageTable(colors, (node) => layer[index[node]]), rings);
	}
	const paths = rings.flatMap((some, color) => {
		const alpha = palette[color] >>> 24, opacity = alpha < 255 ? ` fill-opacity="${(alpha / 255).toFixed(4)}"` : "";
		return `<path fill="${hexOf(palette[color]).slice(0, 7)}"${opacity} d="${some.join("")}"/>\n`;
	});
	const size = `width="${width}" height="${height}" viewBox="0 0 ${width} ${height}"`;
	const style = opaque ? "" : ' shape-rendering="crispEdges"';
	return [`<svg xmlns="http://www.w3.org/2000/svg" ${size}${style}>\n`, ...paths, "</svg>\n"];
}
