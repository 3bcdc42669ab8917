// The figures, the tools and the keys, and starting it all.
import { climbTree, crossTree, startColors } from "./colors.js";
import { curveStageAt } from "./curve.js";
import { $, counted, fail, grouped, setText } from "./dom.js";
import { goTo, nextSpeed, startPlayer, togglePlay } from "./player.js";
import { offerSave, startSave } from "./save.js";
import { goToSlice, isCurrent, refreshSheet, startSlices } from "./sheet.js";
import { onUpdate, state, update } from "./state.js";
import { about, colorCount, decoder, firstChild, loadOriginal, loadStream, stageBytes, stagePsnr } from "./stream.js";
import { startTones } from "./tones.js";
import "./turtle.js";
import { moveWipe, pan, startView, zoomStep, zoomTo, zoomToFit } from "./view.js";

const PAN_STEP = 80; // CSS pixels
const PROGRESS = 150; // ms between the stages shown while decoding
let unpacking;

const togglePaths = () => update({ paths: !state.paths, walking: false });
const toggleWalk = () => update({ walking: !state.walking, playing: false });

async function toggleCompare() {
	if ($("compare").disabled) return;
	if (!about.exact) unpacking ??= loadOriginal().then((original) => update({ original }), fail).then(refreshSheet);
	await unpacking;
	update({ comparing: !state.comparing });
}

const ARROWS = { ArrowRight: [1, 0], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowUp: [0, -1] };
const KEYS = {
	PageDown: () => goTo(state.stage >> 1),
	PageUp: () => goTo(2 * state.stage),
	Home: () => goTo(1),
	End: () => goTo(about.stages),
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
		if (target.id === "slice" || (down && target.id !== "slider" && decoder.header.depth > 1)) {
			return () => goToSlice(state.slice + right - down);
		}
		return (right || target.id === "slider") && (() => goTo(state.stage + right - down));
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
	startSlices();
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
	const { stage, loaded } = state, { width, height, depth } = decoder.header;
	const colors = colorCount(stage), bytes = stageBytes[stage], psnr = stagePsnr[stage];
	const rate = `${Number(((8 * bytes) / (width * height * (depth || 1))).toPrecision(2))}`;
	const unit = depth ? "bits/voxel" : "bits/pixel";
	setText("colors", grouped(colors));
	setText("colors-note", `of ${grouped(about.planned)}`);
	setText("bytes", grouped(bytes));
	setText("bytes-note", `of ${about.cut ? "over " : ""}${grouped(about.bytes)}`);
	setText("quality", !about.errors ? rate : !loaded ? "\u2026" : psnr === Infinity ? "exact" : `${psnr.toFixed(1)} dB`);
	setText("quality-note", about.errors ? `${rate} ${unit}` : unit);
	$("picture").ariaLabel = `${about.name} in ${counted(colors, about.noun)}`;
	$("paths").ariaPressed = state.paths;
	$("walk").ariaPressed = state.walking;
	$("compare").ariaPressed = state.comparing;
	$("compare").disabled = !(about.comparable && loaded);
	$("save").disabled = !loaded;
	document.body.ariaBusy = !(loaded && isCurrent());
});

async function startViewer() {
	document.title = `${about.name} \u2013 imgclust viewer`;
	setText("name", about.name);
	setText("details", about.details.join(" \u00b7 "));
	const nouns = about.noun === "label" ? "Labels" : "Colours";
	const ends = `it ends at ${grouped(about.reached)} of its ${counted(about.planned, about.noun)}`;
	const lack = about.reached < about.planned ? ends : "its metadata is missing";
	if (about.cut) setText("notice", `This file is cut short: ${lack}.`);
	setText("colors-name", nouns);
	setText("tree-name", `${about.noun} tree`);
	setText("quality-name", about.errors ? "PSNR" : "Rate");
	setText("curve-name", about.errors ? "PSNR against bytes" : `${nouns} against bytes`);
	document.body.classList.toggle("long-figures", about.bytes >= 1e5);
	if (!about.comparable) $("compare").title = "The page holds no original to compare with";

	let arrived = 0;
	const progress = setInterval(() => update({ arrived }), PROGRESS);
	const catchUp = () => (update({ arrived }), refreshSheet());
	await loadStream(async (stage) => {
		arrived = stage;
		if (stage > 1) return;
		update({ slice: decoder.stage.z });
		await catchUp();
		startControls();
	}).finally(() => clearInterval(progress));
	await catchUp();
	update({ loaded: true });
}

startViewer().catch(fail);
