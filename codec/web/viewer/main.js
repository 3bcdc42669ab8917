// The figures, the tools and the keys, and starting it all.
import { climbTree, crossTree, startColors } from "./colors.js";
import { curveStageAt } from "./curve.js";
import { $, counted, fromBase64, grouped, setText } from "./dom.js";
import { goTo, nextSpeed, startPlayer, togglePlay } from "./player.js";
import { offerSave, startSave } from "./save.js";
import { onUpdate, state, update } from "./state.js";
import { about, decoder, firstChild, loadOriginal, loadStream, stageBytes, stagePsnr } from "./stream.js";
import { retone, startTones } from "./tones.js";
import "./turtle.js";
import { moveWipe, pan, startView, zoomStep, zoomTo, zoomToFit } from "./view.js";

const PAN_STEP = 80; // CSS pixels
const PROGRESS = 150; // ms between the stages shown while decoding
let unpacking;

const togglePaths = () => update({ paths: !state.paths, walking: false });
const toggleWalk = () => update({ walking: !state.walking, playing: false });

async function toggleCompare() {
	if ($("compare").disabled) return;
	if (!about.exact) await (unpacking ??= loadOriginal().then((original) => update({ original }), fail).then(() => retone()));
	update({ comparing: !state.comparing });
}

function fail(error) {
	setText("status", `This page cannot be shown: ${error.message}`);
}

const ARROWS = { ArrowRight: [1, 0], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowUp: [0, -1] };
const KEYS = {
	PageDown: () => goTo(state.colors >> 1),
	PageUp: () => goTo(2 * state.colors),
	Home: () => goTo(1),
	End: () => goTo(about.colors),
	Escape: () => {
		update({ pinned: 0, pointed: 0 });
		$("tree").blur();
	},
	" ": togglePlay,
	b: nextSpeed,
	"+": () => zoomStep(1),
	"=": () => zoomStep(1),
	"-": () => zoomStep(-1),
	0: zoomToFit,
	1: () => zoomTo(1),
	p: togglePaths,
	t: toggleWalk,
	o: toggleCompare,
	"[": () => moveWipe(state.wipe - 0.05),
	"]": () => moveWipe(state.wipe + 0.05),
	s: offerSave,
	c: () => $("tree").focus(),
	"?": () => $("help").showModal(),
};

// What a key does, which for some depends on the control that has the focus.
function actionFor({ key, shiftKey, target }) {
	if (target.closest("#window")) return null;
	if (ARROWS[key]) {
		const [right, down] = ARROWS[key], step = -PAN_STEP * devicePixelRatio;
		if (shiftKey) return () => pan(right * step, down * step);
		if (target.id === "tree") return () => (right ? crossTree(right) : climbTree(down));
		if (target.id === "wipe") return () => moveWipe(state.wipe + 0.02 * (right - down));
		return (right || target.id === "slider") && (() => goTo(state.colors + right - down));
	}
	const child = firstChild[state.pinned];
	if (key === "Enter" && target.id === "tree") return child && (() => goTo(child / 2 + 1));
	if (key === " " && target.matches("button:focus-visible, select")) return null;
	return KEYS[key.length > 1 ? key : key.toLowerCase()];
}

function startControls() {
	startView();
	startColors();
	startPlayer();
	startTones();
	startSave();
	$("paths").onclick = togglePaths;
	$("walk").onclick = toggleWalk;
	$("compare").onclick = toggleCompare;
	$("keys").onclick = KEYS["?"];
	// A clicked button gives the keys back, so that space plays.
	addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
	$("curve").onpointerdown = $("curve").onpointermove = (event) => event.buttons === 1 && goTo(curveStageAt(event));
	addEventListener("keydown", (event) => {
		const plain = !(event.ctrlKey || event.metaKey || event.altKey) || event.getModifierState("AltGraph");
		const action = plain && !document.querySelector("dialog[open]") && actionFor(event);
		if (!action) return;
		event.preventDefault();
		action();
	});
}

onUpdate(() => {
	const { colors, loaded } = state, { width, height } = decoder.header;
	const bytes = stageBytes[colors], psnr = stagePsnr[colors];
	const rate = `${Number(((8 * bytes) / (width * height)).toPrecision(2))}`;
	setText("colors", grouped(colors));
	setText("colors-note", `of ${grouped(about.planned)}`);
	setText("bytes", grouped(bytes));
	setText("bytes-note", `of ${about.cut ? "over " : ""}${grouped(about.bytes)}`);
	setText("quality", !about.errors ? rate : !loaded ? "\u2026" : psnr === Infinity ? "exact" : `${psnr.toFixed(1)} dB`);
	setText("quality-note", about.errors ? `${rate} bits/pixel` : "bits/pixel");
	$("picture").ariaLabel = `${about.name} in ${counted(colors, "colour")}`;
	$("paths").ariaPressed = state.paths;
	$("walk").ariaPressed = state.walking;
	$("compare").ariaPressed = state.comparing;
	$("compare").disabled = !(about.errors && loaded);
	$("save").disabled = !loaded;
	document.body.ariaBusy = !loaded;
});

async function startViewer() {
	document.title = `${about.name} \u2013 imgclust viewer`;
	setText("name", about.name);
	setText("details", about.details.join(" \u00b7 "));
	if (about.cut) setText("notice", `This file is cut short: it ends at ${grouped(about.colors)} of its ${counted(about.planned, "colour")}.`);
	setText("quality-name", about.errors ? "PSNR" : "Rate");
	setText("curve-name", about.errors ? "PSNR against bytes" : "Colours against bytes");
	document.body.classList.toggle("long-figures", about.bytes >= 1e5);
	if (!about.errors) $("compare").title = "Give the viewer an image, or a stream with --original, to compare with it";

	// The picture keeps up with the decoder until someone picks a stage.
	let latest = 0;
	if (about.profile) update({ profile: fromBase64(about.profile) });
	const catchUp = async () => {
		const decoded = latest;
		await retone(decoded);
		if (state.colors === state.decoded && !state.playing) update({ colors: decoded });
		update({ decoded });
	};
	const progress = setInterval(() => latest && catchUp(), PROGRESS);
	await loadStream(async (colors) => {
		latest = colors;
		if (colors > 1) return;
		await catchUp();
		startControls();
	}).finally(() => clearInterval(progress));
	await catchUp();
	update({ loaded: true });
	setText("status", "");
}

startViewer().catch(fail);
