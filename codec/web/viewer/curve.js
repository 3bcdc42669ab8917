// PSNR against bytes, or colours against bytes where there is no original.
import { clamp } from "../turt.js";
import { $, clearPlot, grouped, theme, watcher } from "./dom.js";
import { onUpdate, state } from "./state.js";
import { about, colorCount, stageBytes, stagePsnr } from "./stream.js";

const EDGE = { left: 38, right: 8, top: 8, bottom: 20 };
const curveChanged = watcher();
let chunkEnds; // the stages at which a download can stand

const plotted = (stage) => (about.errors ? stagePsnr[stage] : Math.log2(colorCount(stage)));
const shortly = new Intl.NumberFormat("en", { notation: "compact" }).format;
// A finish may be most of the stream, so it gets the right edge and the splits keep the scale.
const scaledBytes = () => stageBytes[about.colors] * (about.stages > about.colors ? 1.25 : 1);
const byteShare = (bytes) => (bytes > stageBytes[about.colors] ? 1 : bytes / scaledBytes());

// The smallest of 1, 2, 5, 10, 20 and so on that covers `range` in four steps.
function tickFor(range) {
	for (let scale = 1; ; scale *= 10) {
		for (const step of [scale, 2 * scale, 5 * scale]) if (4 * step >= range) return step;
	}
}

// The stage nearest to the pointer.
export function curveStageAt({ offsetX, target }) {
	const share = (offsetX - EDGE.left) / (target.clientWidth - EDGE.left - EDGE.right);
	const miss = (stage) => Math.abs(byteShare(stageBytes[stage]) - share);
	return chunkEnds?.reduce((a, b) => (miss(b) < miss(a) ? b : a)) ?? state.stage;
}

function drawCurve() {
	const { context, width, height } = clearPlot($("curve")), bottom = height - EDGE.bottom, right = width - EDGE.right;
	const heights = chunkEnds.map(plotted).filter(Number.isFinite);
	const least = heights[0] ?? 0, most = heights.reduce((a, b) => Math.max(a, b), least + 1);
	const tick = tickFor(most - least), exact = plotted(about.stages) === Infinity; // that gets a line of its own
	const low = tick * Math.floor(least / tick), high = tick * (Math.ceil(most / tick) + exact);
	const xOf = (bytes) => EDGE.left + (right - EDGE.left) * byteShare(bytes);
	const yOf = (value) => bottom - (bottom - EDGE.top) * clamp((value - low) / (high - low), 0, 1);

	const font = `11px ${getComputedStyle(document.body).fontFamily}`;
	Object.assign(context, { font, textAlign: "right", textBaseline: "middle" });
	const rule = (label, x, y, box) => {
		Object.assign(context, { fillStyle: theme("line") }).fillRect(...box.map(Math.round));
		Object.assign(context, { fillStyle: theme("muted") }).fillText(label, x, y);
	};
	for (let value = low; value <= high; value += tick) {
		const label = exact && value === high ? "exact" : about.errors ? grouped(value) : shortly(2 ** value);
		rule(label, EDGE.left - 7, yOf(value), [EDGE.left, yOf(value), right - EDGE.left, 1]);
	}
	context.textAlign = "center";
	const ticks = about.stages > about.colors ? [about.bytes] : [], splitBytes = stageBytes[about.colors];
	for (let bytes = 0; bytes <= splitBytes; bytes += tickFor(splitBytes)) ticks.push(bytes);
	for (const bytes of ticks) {
		rule(shortly(bytes), Math.min(xOf(bytes), width - 14), height - 7, [xOf(bytes), EDGE.top, 1, bottom - EDGE.top]);
	}

	const point = (stage) => [xOf(stageBytes[stage]), yOf(plotted(stage))];
	const stroke = (stages, strokeStyle) => {
		context.beginPath();
		stages.map(point).forEach(([x, y], i, points) => { // in steps, as a download sees it
			if (i) context.lineTo(x, points[i - 1][1]);
			context.lineTo(x, y);
		});
		Object.assign(context, { strokeStyle, lineWidth: 2, lineJoin: "round" }).stroke();
	};
	const [x, y] = point(state.stage);
	stroke(chunkEnds, "#5c6674");
	stroke([...chunkEnds.filter((stage) => stage < state.stage), state.stage], theme("accent"));
	context.lineTo(x, bottom);
	context.lineTo(xOf(stageBytes[1]), bottom);
	Object.assign(context, { fillStyle: `${theme("accent")}22` }).fill();
	context.beginPath();
	context.arc(x, y, 4, 0, 2 * Math.PI);
	Object.assign(context, { fillStyle: "#fff" }).fill();
}

onUpdate(() => {
	if (!state.loaded || !curveChanged(state.stage, state.view.width, state.view.height)) return;
	chunkEnds ??= [...stageBytes.keys()].filter((stage) => stage && stageBytes[stage] !== stageBytes[stage + 1]);
	drawCurve();
});
