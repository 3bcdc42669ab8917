// From samples to the screen's colours: by the window that the user sets, and then by the colour profile.
import { breathe, clamp, levelsOf, putPixels, rgbaAt } from "../turt.js";
import { $ } from "./dom.js";
import { onUpdate, state, update } from "./state.js";
import { about, decoder, profile } from "./stream.js";

export const nodeRgba = new Int32Array(2 * about.colors);
const STRIP = 1 << 18; // pixels between pauses
let toning = {}; // what has been worked out for one window

export function hexOf(rgba) {
	return `#${[0, 8, 16, 24].map((shift) => ((rgba >> shift) & 255).toString(16).padStart(2, "0")).join("")}`;
}

const linear = (low, high) => ({ values: [low, high], levels: [0, 255] });
const autoCurve = () => about.window ?? linear(0, decoder.header.peak - decoder.header.offset);

export function windowLevels() {
	const { level, width } = state.window ?? {};
	return levelsOf(decoder.header, width ? linear(level - width / 2, level + width / 2) : autoCurve(), about.inverted);
}

// Take RGBA pixels through the stream's profile, in place.
async function manage(pixels) {
	if (!profile) return pixels;
	const side = 512, context = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true });
	for (let at = 0; at < pixels.length; at += side * side) {
		const some = pixels.subarray(at, at + side * side), rows = Math.ceil(some.length / side);
		const padded = new Int32Array(side * rows);
		padded.set(some);
		await putPixels(context, padded, side, 0, decoder.header.channels > 2 ? 3 : 1, profile);
		const shown = new Int32Array(context.getImageData(0, 0, side, rows).data.buffer);
		for (let i = 0; i < some.length; i++) some[i] = (some[i] & 0xff000000) | (shown[i] & 0xffffff);
	}
	return pixels;
}

async function colorsOf(samples, step) {
	const pixels = new Int32Array(samples.length / step), { header } = decoder, { levels } = toning;
	for (let at = 0; at < pixels.length; await breathe()) {
		for (const end = Math.min(at + STRIP, pixels.length); at < end; at++) {
			pixels[at] = rgbaAt(header, levels, samples, at * step);
		}
	}
	return manage(pixels);
}

// Samples as a source for the picture: its cells, and a table of their colours unless they are colours.
export async function sourceOf(samples) {
	if (!samples) return null;
	const { width, channels, peak } = decoder.header, source = { samples, start: (y) => y * width };
	if (channels === 1) {
		toning.table ??= await colorsOf(new Uint16Array(peak + 1).map((_, i) => i), 1);
		return { ...source, cells: samples, table: toning.table };
	}
	if (!toning.cells.has(samples)) toning.cells.set(samples, await colorsOf(samples, channels));
	return { ...source, cells: toning.cells.get(samples), table: null };
}

// Bring the nodes' colours up to date with the window, as far as this stage.
export async function retone(colors) {
	const { window } = state;
	if (toning.window !== window) toning = { window, levels: windowLevels(), nodes: 0, cells: new WeakMap() };
	nodeRgba.set(await colorsOf(decoder.tree.color.subarray(4 * toning.nodes, 8 * colors), 4), toning.nodes);
	toning.nodes = 2 * colors;
}

function shownWindow() {
	const { values } = autoCurve(), [low, high] = [values[0], values.at(-1)];
	return state.window ?? { level: (low + high) / 2, width: high - low };
}

function setWindow(level, width) {
	update({ window: { level, width: clamp(width, 1, 2 ** 17) } });
}

// As in a radiologist's viewer: across for the width, and down for the level.
export function dragWindow(right, down) {
	if ($("window").hidden) return;
	const { level, width } = shownWindow();
	setWindow(level + (down * width) / 400, width * 2 ** (right / 120));
}

export function startTones() {
	const { channels, peak, offset, categorical } = decoder.header;
	$("window").hidden = categorical || (channels > 2 && peak === 255);
	$("hounsfield").hidden = !(offset && autoCurve().values[0] < -500); // signed, and with air in it
	$("preset").onchange = () => {
		const { value } = $("preset"), { values } = autoCurve();
		if (value === "auto") update({ window: null });
		else if (value === "linear") setWindow((values[0] + values.at(-1)) / 2, values.at(-1) - values[0]);
		else setWindow(...value.split(" ").map(Number));
	};
	$("level").oninput = $("width").oninput = () => {
		const [level, width] = [$("level").valueAsNumber, $("width").valueAsNumber];
		if (Number.isFinite(level + width)) setWindow(level, width);
	};
	$("viewport").oncontextmenu = () => $("window").hidden;
}

onUpdate(() => {
	const { level, width } = shownWindow(), { values } = autoCurve();
	for (const [id, value] of Object.entries({ level, width })) {
		if ($(id) !== document.activeElement) $(id).value = Math.round(value);
	}
	const whole = width === values.at(-1) - values[0] && level === values[0] + width / 2;
	$("preset").value = !state.window ? "auto" : whole ? "linear" : `${level} ${width}`;
	if (!$("preset").value) $("preset").value = "own";
});
