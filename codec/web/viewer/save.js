// Saving the stage shown.
import { png, slowly, Stage } from "../turt.js";
import { cutStream } from "./cut.js";
import { $, counted, setText } from "./dom.js";
import { atFinish } from "./sheet.js";
import { state, update } from "./state.js";
import { about, colorCount, decoder, profile, stageBytes } from "./stream.js";
import { drawSvg } from "./svg.js";
import { windowLevels } from "./tones.js";

async function deflate(bytes) {
	const packed = new Response(bytes).body.pipeThrough(new CompressionStream("deflate"));
	return [new Uint8Array(await new Response(packed).arrayBuffer())];
}

const MAKERS = {
	async png(stage) {
		await slowly(stage.steps());
		return png(stage.screen(windowLevels())(), decoder.header.width, decoder.header.shownChannels, profile, deflate);
	},
	async svg(stage) {
		return new Blob(await slowly(drawSvg(stage.colors, await slowly(stage.steps()))), { type: "image/svg+xml" });
	},
	async turt({ colors, isFinish }) {
		const parts = isFinish ? [decoder.bytes.subarray(0, stageBytes[about.stages])] : await slowly(cutStream(colors));
		return new Blob(parts, { type: "application/octet-stream" });
	},
};

async function save(format) {
	const stage = new Stage(decoder, colorCount(state.stage)).slice(state.slice);
	const slice = decoder.header.depth && format !== "turt" ? `.slice${stage.z}` : "";
	const download = `${about.name.replace(/\.[^.]*(\.gz)?$/, "")}.${stage.colors}${slice}.${format}`;
	setText("status", `Saving ${download}\u2026`);
	try {
		const href = URL.createObjectURL(await MAKERS[format](stage));
		Object.assign(document.createElement("a"), { href, download }).click();
		setTimeout(() => URL.revokeObjectURL(href), 60000);
		setText("status", "");
	} catch (error) {
		setText("status", `${download} cannot be saved: ${error.message}`);
	}
}

export function offerSave() {
	if (!state.loaded) return;
	update({ playing: false });
	setText("saving-name", `Save ${counted(colorCount(state.stage), about.noun)}`);
	$("save-svg").disabled = atFinish();
	$("saving").showModal();
}

export function startSave() {
	$("save").onclick = offerSave;
	for (const format of Object.keys(MAKERS)) $(`save-${format}`).onclick = () => save(format);
}
