// The embedded stream and original, and what is known of each node and stage.
import { breathe, Decoder, Stage } from "../turt.js";
import { $, fromBase64 } from "./dom.js";

export const about = JSON.parse($("about").textContent);
export const decoder = new Decoder({ maxPixels: Infinity, cuttable: true });
export const stageBytes = new Float64Array(about.colors + 1);
export const stagePsnr = new Float64Array(about.colors + 1);
export const nodePixels = new Float64Array(2 * about.colors);
export const firstChild = new Int32Array(2 * about.colors); // 0 for a node that is never split

// For every node, the `value` of the node that stands for it at this stage.
export const stageTable = (colors, value) => new Stage(decoder, colors).table(value);
export const isLeaf = (node, colors) => !firstChild[node] || firstChild[node] >= 2 * colors;

export function ancestorAt(node, colors) {
	while (node >= 2 * colors) node = decoder.tree.parent[node];
	return node;
}

// The stored samples at `at`, as a user would name them.
export function describeSamples(samples, at) {
	const { channels, peak, offset } = decoder.header, values = [...samples.subarray(at, at + channels)];
	if (channels < 3 || peak > 255) return values.map((value) => value - offset).join(", ");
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

// Decode in time slices, calling `onStage` with each stage's number of colours.
export async function loadStream(onStage) {
	for (const bytes of embedded("stream")) {
		for (const stage of decoder.steps(bytes)) {
			if (stage) {
				const kept = 2 * stage.colors - 2;
				stageBytes[stage.colors] = stage.nbytes;
				firstChild[decoder.tree.parent[kept]] = kept;
				if (stage.colors === 1) await onStage(stage.colors);
				else onStage(stage.colors);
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

// The original's samples, stored as the stream's are.
export async function loadOriginal() {
	const { width, height, channels, peak } = decoder.header, step = channels * (peak > 255 ? 2 : 1);
	const pieces = embedded("original"), bytes = new Uint8Array(step * width * height);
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
