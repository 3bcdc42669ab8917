// Saving the stage shown.
import { breathe, png, Stage } from "../turt.js";
import { cutStream } from "./cut.js";
import { $, counted, setText } from "./dom.js";
import { state, update } from "./state.js";
import { about, decoder } from "./stream.js";
import { drawSvg } from "./svg.js";
import { windowLevels } from "./tones.js";

async function deflate(bytes) {
	const packed = new Response(bytes).body.pipeThrough(new CompressionStream("deflate"));
	return [new Uint8Array(await new Response(packed).arrayBuffer())];
}

const MAKERS = {
	png(colors) {
		const { width, channels } = decoder.header, table = new Stage(decoder, colors).screen(windowLevels());
		return png(decoder.paint(table), width, channels, state.profile, deflate);
	},
	async svg(colors) {
		for (const steps = drawSvg(colors); ; await breathe()) {
			const { done, value } = steps.next();
			if (done) return new Blob(value, { type: "image/svg+xml" });
		}
	},
	turt: (colors) => new Blob(cutStream(colors), { type: "application/octet-stream" }),
};

async function save(format) {
	const { colors } = state, download = `${about.name.replace(/\.[^.]*$/, "")}.${colors}.${format}`;
	setText("status", `Saving ${download}\u2026`);
	try {
		const href = URL.createObjectURL(await MAKERS[format](colors));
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
	setText("saving-name", `Save ${counted(state.colors, "colour")}`);
	$("saving").showModal();
}

export function startSave() {
	$("save").onclick = offerSave;
	for (const format of Object.keys(MAKERS)) $(`save-${format}`).onclick = () => save(format);
}
