// The embedded stream and original, and what is known of each node and stage.
import { breathe, Decoder, Stage } from "../turt.js";
import { $, fromBase64 } from "./dom.js";

const UINT64 = 8; // as an array type

export const about = JSON.parse($("about").textContent);
export const profile = about.profile && fromBase64(about.profile);
export const decoder = new Decoder({ maxPixels: Infinity, cuttable: true });
export const stageBytes = new Float64Array(about.stages + 1);
export const stagePsnr = new Float64Array(about.stages + 1);
export const nodePixels = new Float64Array(2 * about.colors);
export const firstChild = new Int32Array(2 * about.colors); // 0 for a node that is never split

// For every node, the `value` of the node that stands for it at this stage.
export const stageTable = (colors, value) => new Stage(decoder, colors).table(value);
export const colorCount = (stage) => (stage > about.colors ? decoder.header.finishColors : stage);
export const isLeaf = (node, colors) => !firstChild[node] || firstChild[node] >= 2 * colors;

export function ancestorAt(node, colors) {
	while (node >= 2 * colors) node = decoder.tree.parent[node];
	return node;
}

// The stored samples at `at`, as a user would name them.
export function describeSamples(samples, at) {
	const { channels, peak, offset, alpha, categorical, arrayType } = decoder.header;
	const values = [...samples.subarray(at, at + channels)];
	if (categorical) {
		const id = values.reduceRight((high, part) => (high << 16n) | BigInt(part), 0n);
		return `${arrayType === UINT64 ? id : BigInt.asIntN(64, id)}`;
	}
	if (channels !== 3 + alpha || peak > 255) return values.map((value) => value - offset).join(", ");
	return `#${values.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

export const describeNode = (node) => describeSamples(decoder.tree.color, 4 * node);

function* embedded(kind) {
	for (const element of document.querySelectorAll(`script.${kind}`)) {
		const bytes = fromBase64(element.textContent);
		element.remove();
		yield bytes;
	}
}

// Decode in time slices, calling `onStage` with each stage's number.
export async function loadStream(onStage) {
	for (const bytes of embedded("stream")) {
		for (const stage of decoder.steps(bytes)) {
			if (stage) {
				const number = Math.min(stage.colors, about.stages), kept = 2 * number - 2;
				stageBytes[number] = stage.nbytes;
				if (!stage.isFinish) firstChild[decoder.tree.parent[kept]] = kept;
				if (number === 1) await onStage(number);
				else onStage(number);
			}
			if (!stage || stage.colors % 256 === 0) await breathe();
		}
	}
	nodePixels.set(sumOverNodes(about.counts));
	if (about.errors) findPsnr(sumOverNodes(about.errors.counts));
}

// From a count for each last colour to one for each node.
function sumOverNodes(counts) {
	const { size, parent, index } = decoder.tree, sums = new Float64Array(size);
	for (let node = size - 1; node; node--) {
		if (!firstChild[node]) sums[node] = counts[index[node]];
		sums[parent[node]] += sums[node];
	}
	return sums;
}

// Undo the splits from last to first.
// Moving n pixels with summed error r by a step d adds 2dr + ndd to the squared error.
function findPsnr(seen) {
	const { tree, header: { channels } } = decoder, { peak, lastSquared } = about.errors;
	const psnrOf = (squared) => (squared ? 10 * Math.log10((peak * peak * seen[1] * channels) / squared) : Infinity);
	stagePsnr[about.stages] = psnrOf(lastSquared);
	const residuals = new Float64Array(about.colors * channels);
	residuals.set(about.errors.residuals);
	for (let colors = about.colors, { squared } = about.errors; colors > 0; colors--) {
		stagePsnr[colors] = psnrOf(squared);
		for (let c = 0, kept = 2 * colors - 2; kept && c < channels; c++) {
			let sum = 0;
			for (let node = kept; node <= kept + 1; node++) {
				const step = tree.color[4 * node + c] - tree.color[4 * tree.parent[node] + c];
				const residual = residuals[tree.index[node] * channels + c];
				squared += step * (2 * residual + seen[node] * step);
				sum += residual + seen[node] * step;
			}
			residuals[tree.index[kept] * channels + c] = sum;
		}
	}
}

// The original's samples, stored as the stream's are.
export async function loadOriginal() {
	const { width, height, depth, channels, peak } = decoder.header, step = channels * (peak > 255 ? 2 : 1);
	const pieces = embedded("original"), bytes = new Uint8Array(step * width * height * (depth || 1));
	const packed = new ReadableStream({
		pull(controller) {
			const { value } = pieces.next();
			if (value) controller.enqueue(value);
			else controller.close();
		},
	});
	const reader = packed.pipeThrough(new DecompressionStream("deflate")).getReader();
	for (let at = 0, steps; (steps = (await reader.read()).value); await breathe()) {
		for (let i = 0; i < steps.length; i++, at++) bytes[at] = steps[i] + (at < step ? 0 : bytes[at - step]);
	}
	return peak > 255 ? new Uint16Array(bytes.buffer) : bytes;
}
