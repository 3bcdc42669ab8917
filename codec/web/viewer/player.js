// Choosing the stage: by slider, by step, or by playing.
import { $, clamp, counted, grouped, nextFrame, setText } from "./dom.js";
import { onUpdate, state, update } from "./state.js";
import { about, stageBytes } from "./stream.js";

// The slider has a notch for each stage up to 64 colours, and 24 for each doubling after that.
const notchOf = (colors) => (colors <= 64 ? colors : 64 + 24 * Math.log2(colors / 64));
const colorsAt = (notch) => Math.round(notch <= 64 ? notch : 64 * 2 ** ((notch - 64) / 24));
const bytesPerSecond = () => $("speed").value / 8;
const bytesReceived = () => Math.max(state.received, stageBytes[state.colors]);

export function goTo(colors) {
	update({ colors: clamp(colors, 1, state.decoded), playing: false, received: 0 });
}

function stageWithin(bytes) {
	let low = 1, high = state.decoded;
	while (low < high) {
		const middle = (low + high + 1) >> 1;
		if (stageBytes[middle] <= bytes) low = middle;
		else high = middle - 1;
	}
	return low;
}

let plays = 0;

export async function togglePlay() {
	const play = ++plays;
	if (state.playing) return update({ playing: false });
	if (state.colors >= state.decoded) goTo(1);
	update({ playing: true });
	let notch = notchOf(state.colors);
	for (let before = await nextFrame(); ; ) {
		const now = await nextFrame(), seconds = (now - before) / 1000;
		if (!state.playing || play !== plays) return;
		before = now;
		let colors;
		if (bytesPerSecond()) {
			update({ received: Math.min(bytesReceived() + seconds * bytesPerSecond(), about.bytes) });
			colors = stageWithin(state.received);
			notch = notchOf(colors);
		} else {
			notch += seconds * Math.min(1.5 + notch / 4, 24); // slowly at first, where each split matters most
			colors = Math.min(colorsAt(notch < 64 ? Math.floor(notch) : notch), state.decoded);
		}
		if (colors > state.colors) update({ colors });
		if (state.colors === about.colors) update({ playing: false });
	}
}

export function nextSpeed() {
	$("speed").selectedIndex = ($("speed").selectedIndex + 1) % $("speed").length;
	update({});
}

export function startPlayer() {
	$("slider").max = Math.ceil(notchOf(about.colors));
	$("slider").oninput = () => goTo(colorsAt($("slider").valueAsNumber));
	$("speed").onchange = () => update({});
	$("play").onclick = togglePlay;
	$("previous").onclick = () => goTo(state.colors - 1);
	$("next").onclick = () => goTo(state.colors + 1);
}

onUpdate(() => {
	const { colors } = state, seconds = bytesReceived() / bytesPerSecond();
	$("slider").value = (colors === about.colors ? Math.ceil : Math.round)(notchOf(colors));
	$("slider").ariaValueText = `${counted(colors, "colour")}, ${grouped(stageBytes[colors])} bytes`;
	$("play").ariaPressed = state.playing;
	setText("clock", bytesPerSecond() ? `${seconds.toFixed(seconds < 10 ? 2 : seconds < 100 ? 1 : 0)} s` : "");
});
