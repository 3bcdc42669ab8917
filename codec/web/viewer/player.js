// Choosing the stage: by slider, by step, or by playing.
import { clamp } from "../turt.js";
import { $, counted, grouped, nextFrame, setText } from "./dom.js";
import { onUpdate, state, update } from "./state.js";
import { about, colorCount, stageBytes } from "./stream.js";

// The slider has a notch for each stage up to 64, and 24 for each doubling after that.
const notchOf = (stage) => (stage <= 64 ? stage : 64 + 24 * Math.log2(stage / 64));
const stageAt = (notch) => Math.round(notch <= 64 ? notch : 64 * 2 ** ((notch - 64) / 24));
const bytesPerSecond = () => $("speed").value / 8;
const bytesReceived = () => Math.max(state.received, stageBytes[state.stage]);

export function goTo(stage) {
	update({ stage: clamp(stage, 1, state.decoded), playing: false, received: 0 });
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
	if (state.stage >= state.decoded) goTo(1);
	update({ playing: true });
	let notch = notchOf(state.stage);
	for (let before = await nextFrame(); ; ) {
		const now = await nextFrame(), seconds = (now - before) / 1000;
		if (!state.playing || play !== plays) return;
		before = now;
		let stage;
		if (bytesPerSecond()) {
			update({ received: Math.min(bytesReceived() + seconds * bytesPerSecond(), about.bytes) });
			stage = stageWithin(state.received);
			notch = notchOf(stage);
		} else {
			notch += seconds * Math.min(1.5 + notch / 4, 24); // slowly at first, where each split matters most
			stage = Math.min(stageAt(notch < 64 ? Math.floor(notch) : notch), state.decoded);
		}
		if (stage > state.stage) update({ stage });
		if (state.stage === about.stages) update({ playing: false });
	}
}

export function nextSpeed() {
	$("speed").selectedIndex = ($("speed").selectedIndex + 1) % $("speed").length;
	update({});
}

export function startPlayer() {
	$("slider").max = Math.ceil(notchOf(about.stages));
	$("slider").oninput = () => goTo(stageAt($("slider").valueAsNumber));
	$("speed").onchange = () => update({});
	$("play").onclick = togglePlay;
	$("previous").onclick = () => goTo(state.stage - 1);
	$("next").onclick = () => goTo(state.stage + 1);
}

onUpdate(() => {
	const { stage } = state, seconds = bytesReceived() / bytesPerSecond();
	$("slider").value = (stage === about.stages ? Math.ceil : Math.round)(notchOf(stage));
	$("slider").ariaValueText = `${counted(colorCount(stage), about.noun)}, ${grouped(stageBytes[stage])} bytes`;
	$("play").ariaPressed = state.playing;
	setText("clock", bytesPerSecond() ? `${seconds.toFixed(seconds < 10 ? 2 : seconds < 100 ? 1 : 0)} s` : "");
});
