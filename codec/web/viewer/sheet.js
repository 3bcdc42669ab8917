// Making the sheet: the picture, or one slice of the volume, decoded and coloured as the state asks.
import { clamp, slowly } from "../turt.js";
import { $, fail, grouped, setText, watcher } from "./dom.js";
import { onUpdate, state, update } from "./state.js";
import { about, decoder } from "./stream.js";
import { retone, sourceOf } from "./tones.js";

const PATIENCE = 150; // ms that a volume's finish may take before the last split is shown meanwhile
const wishChanged = watcher();
let making = Promise.resolve();

export const atFinish = () => state.stage > about.colors;
export const isOwnOriginal = about.exact && about.stages === about.colors; // the last split is exact

export function isCurrent() {
	const { z, exact, original } = state.sheet;
	return Boolean(z === state.slice && (exact || !atFinish()) && (original || isOwnOriginal || !state.comparing));
}

export function goToSlice(z) {
	update({ slice: clamp(z, 0, (decoder.header.depth || 1) - 1) });
}

function originalAt(z) {
	const { width, height, depth, channels } = decoder.header, size = width * height * channels;
	return depth ? state.original?.subarray(z * size, (z + 1) * size) : state.original;
}

async function makeSheet() {
	const { arrived, slice: z, window, original } = state, start = performance.now();
	// The picture keeps up with the decoder until someone picks a stage.
	const stage = () => (state.stage === state.decoded && !state.playing ? arrived : state.stage);
	const finished = arrived > about.colors && (!decoder.header.depth || stage() > about.colors || state.comparing);
	if (!wishChanged(arrived, z, window, original, finished)) return;

	await retone(Math.min(arrived, about.colors));
	const nodes = await slowly(decoder.nodes(z), () => z === state.slice);
	const samples = nodes && finished && (await slowly(decoder.samples(z), () => {
		if (performance.now() > start + PATIENCE && state.sheet?.z !== z) update({ sheet: { z, nodes } });
		return z === state.slice;
	}));
	if (!nodes || (finished && !samples)) return wishChanged(NaN); // overtaken
	const exact = await sourceOf(samples);
	const sheet = { z, nodes, exact, original: about.exact ? exact : await sourceOf(originalAt(z)) };
	update({ sheet, stage: stage(), decoded: arrived });
}

export const refreshSheet = () => (making = making.then(makeSheet).catch(fail));

export function startSlices() {
	$("slices").hidden = decoder.header.depth < 2;
	$("slice").max = decoder.header.depth - 1;
	$("slice").oninput = () => goToSlice($("slice").valueAsNumber);
}

onUpdate(() => {
	refreshSheet();
	$("slice").value = state.slice;
	setText("slice-number", `${grouped(state.slice)} of 0\u2013${grouped(decoder.header.depth - 1)}`);
});
