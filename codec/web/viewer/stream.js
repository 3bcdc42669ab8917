// The embedded stream and original, and what is known of each node and stage.
import { breathe, Decoder, Stage } from "../turt.js";
import { $ } from "./dom.js";

export const about = JSON.parse($("about").textContent);
export const decoder = new Decoder({ maxPixels: Infinity });
export const stageBytes = new Float64Array(about.colors + 1);
export const stagePsnr = new Float64Array(about.colors + 1);
export const nodeRgba = new Int32Array(2 * about.colors);
export const nodePixels = new Float64Array(2 * about.colors);
export const firstChild = new Int32Array(2 * about.colors); // 0 for a node that is never split

// For every node, the `value` of the node that stands for it at this stage.
export const stageTable = (colors, value) => new Stage(decoder, colors).table(value);
export const isLeaf = (node, colors) => !firstChild[node] || firstChild[node] >= 2 * colors;

export function ancestorAt(node, colors) {
	while (node >= 2 * colors) node = decoder.tree.parent[node];
	return node;
}

export function samplesOf(node) {
	const { channels, offset } = decoder.header;
	return Array.from({ length: channels }, (_, c) => decoder.tree.color[4 * node + c] - offset);
}

function* embedded(kind) {
	for (const element of document.querySelectorAll(`script.${kind}`)) {
		const text = atob(element.textContent), bytes = new Uint8Array(text.length);
		for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
		element.remove();
		yield bytes;
	}
}

function greyLevel(sample) {
	if (!about.window) return sample;
	const { values, levels } = about.window, i = values.findIndex((value) => value >= sample);
	if (i <= 0) return i ? 255 : 0;
	const share = (sample - values[i - 1]) / (values[i] - values[i - 1]);
	return Math.round(levels[i - 1] + share * (levels[i] - levels[i - 1]));
}

function rgbaOf(node) {
	const samples = samplesOf(node), { channels, peak, offset } = decoder.header;
	let rgba = channels & 1 ? 255 : Math.round((255 * Math.max(samples.at(-1), 0)) / (peak - offset));
	for (let c = 2; c >= 0; c--) {
		const level = greyLevel(samples[channels > 2 ? c : 0]);
		rgba = (rgba << 8) | (about.inverted ? 255 - level : level);
	}
	return rgba;
}

// Decode in time slices, calling `onStage` with each stage's number of colours.
export async function loadStream(onStage) {
	for (const bytes of embedded("stream")) {
		for (const stage of decoder.steps(bytes)) {
			if (stage) {
				const kept = 2 * stage.colors - 2;
				stageBytes[stage.colors] = stage.nbytes;
				nodeRgba[kept] = rgbaOf(kept);
				nodeRgba[kept + 1] = rgbaOf(kept + 1);
				firstChild[decoder.tree.parent[kept]] = kept;
				onStage(stage.colors);
			}
			if (!stage || stage.colors % 256 === 0) await breathe();
		}
	}
	await countPixels();
	if (about.errors) findPsnr();
}

async function countPixels() {
	const { plane, tree } = decoder, slice = 1 << 18;
	const count = (start, end) => {
		for (let p = start; p < end; p++) nodePixels[plane[p]]++;
	};
	for (let start = 0; start < plane.length; start += slice) {
		count(start, Math.min(start + slice, plane.length));
		await breathe();
	}
	for (let node = tree.size - 1; node > 1; node--) nodePixels[tree.parent[node]] += nodePixels[node];
}

// Undo the splits from last to first.
// Moving n pixels with summed error r by a step d adds 2dr + ndd to the squared error.
function findPsnr() {
	const { tree, header: { width, height, channels } } = decoder, { peak } = about.errors;
	const residuals = new Float64Array(about.colors * channels);
	residuals.set(about.errors.residuals);
	for (let colors = about.colors, { squared } = about.errors; colors > 0; colors--) {
		stagePsnr[colors] = 10 * Math.log10((peak * peak * width * height * channels) / squared);
		for (let c = 0, kept = 2 * colors - 2; kept && c < channels; c++) {
			let sum = 0;
			for (let node = kept; node <= kept + 1; node++) {
				const step = tree.color[4 * node + c] - tree.color[4 * tree.parent[node] + c];
				const residual = residuals[tree.index[node] * channels + c];
				squared += step * (2 * residual + nodePixels[node] * step);
				sum += residual + nodePixels[node] * step;
			}
			residuals[tree.index[kept] * channels + c] = sum;
		}
	}
}

// The original as a source for the picture. If the stream is exact, that is its last stage.
export async function loadOriginal() {
	const { width, height } = decoder.header;
	if (!about.errors.squared) return { cells: decoder.plane, start: (y) => decoder.rowStart(y), table: nodeRgba };
	const pieces = embedded("original"), bytes = new Uint8Array(4 * width * height);
	const packed = new ReadableStream({
		pull(controller) {
			const { value } = pieces.next();
			if (value) controller.enqueue(value);
			else controller.close();
		},
	});
	const reader = packed.pipeThrough(new DecompressionStream("deflate")).getReader();
	for (let at = 0, steps; (steps = (await reader.read()).value); await breathe()) {
		for (let i = 0; i < steps.length; i++, at++) bytes[at] = steps[i] + (at < 4 ? 0 : bytes[at - 4]);
	}
	return { cells: new Int32Array(bytes.buffer), start: (y) => y * width, table: null };
}
