// Drawing the paths over the picture, all at once or as the turtle walks them.
import { breathe, clamp } from "../turt.js";
import { $, counted, grouped, pixelBuffer, setText, watcher } from "./dom.js";
import { EAST, SOUTH, tracePaths } from "./paths.js";
import { atFinish } from "./sheet.js";
import { onUpdate, state, update } from "./state.js";

const INK = 0xff6effb4 | 0, RIM = 0xd0101810 | 0; // bright green on black shows against any picture
const FIRST_PACE = 30, DOUBLING = 1.3; // moves a second, and seconds: the turtle speeds up, so that long walks end
const FRAME_MOVES = 100000;
const SPARSE = 30000; // moves; more get a finer line

const trailResized = watcher(), trailMoved = watcher(), stageChanged = watcher(), walkChanged = watcher();
let trailBuffer, traced, tracing = 0, walkStart;
let pen; // how far the trail is drawn: moves made, the place in `starts`, and the corner reached

async function trace(colors) {
	const job = ++tracing;
	traced = null;
	for (let steps = tracePaths(colors, state.sheet.nodes); colors && job === tracing; await breathe()) {
		traced = steps.next().value;
		if (traced) return update({});
	}
}

function drawMoves(count) {
	const { width, height, scale, x: left, y: top } = state.view, { pixels } = trailBuffer, { starts, headings } = traced;
	const thick = Math.round(clamp(scale / 2, scale >= 1 && headings.length < SPARSE ? 2 : 1, 3 * devicePixelRatio));
	const rim = scale >= 1 || headings.length < SPARSE ? 1 : 0;
	const onScreen = (origin, corner) => Math.round(origin + corner * scale) - (thick >> 1) - rim;
	let { made, path, x, y } = pen;
	for (; made < count; made++) {
		if (path < 0 || made === starts[path + 2]) [x, y] = [starts[(path += 3)], starts[path + 1]];
		const toX = x + EAST[headings[made]], toY = y + SOUTH[headings[made]];
		const x0 = onScreen(left, Math.min(x, toX)), x1 = onScreen(left, Math.max(x, toX)) + thick + 2 * rim;
		const y0 = onScreen(top, Math.min(y, toY)), y1 = onScreen(top, Math.max(y, toY)) + thick + 2 * rim;
		for (let row = Math.max(y0, 0); row < Math.min(y1, height); row++) {
			for (let column = Math.max(x0, 0); column < Math.min(x1, width); column++) {
				const inner = row >= y0 + rim && row < y1 - rim && column >= x0 + rim && column < x1 - rim;
				if (inner) pixels[row * width + column] = INK;
				else pixels[row * width + column] ||= RIM;
			}
		}
		x = toX;
		y = toY;
	}
	pen = { made, path, x, y };
}

function placeTurtle() {
	const { scale, x, y } = state.view, { headings } = traced;
	const at = (origin, corner) => (origin + corner * scale) / devicePixelRatio;
	const last = [...headings.subarray(Math.max(pen.made - 20, 0), pen.made)];
	const recent = last.map((heading) => "RDLU"[heading]).join("");
	$("turtle").style.transform = `translate(${at(x, pen.x)}px, ${at(y, pen.y)}px) rotate(${90 * last.at(-1)}deg)`;
	setText("moves", `${recent.padStart(20)}  ${grouped(pen.made)} of ${grouped(headings.length)}`);
}

onUpdate(() => {
	const { view, walking } = state, colors = atFinish() ? 1 : state.colors; // a finish has no paths, like stage 1
	const shown = state.loaded && (state.paths || walking) ? colors : 0;
	if (stageChanged(shown, state.sheet.z)) trace(shown);
	const restarted = walkChanged(walking, traced);
	if (restarted) walkStart = performance.now();
	$("trail").hidden = !traced;
	$("turtle").toggleAttribute("hidden", !(walking && traced?.headings.length));
	if (!traced) return setText("moves", "");

	if (trailResized(view.width, view.height)) trailBuffer = pixelBuffer($("trail"), view.width, view.height);
	const total = traced.headings.length, seconds = (performance.now() - walkStart) / 1000;
	const walked = ((FIRST_PACE * DOUBLING) / Math.LN2) * (2 ** (seconds / DOUBLING) - 1);
	const goal = walking ? Math.min(1 + Math.floor(walked), total) : total;
	const cleared = trailMoved(view) || restarted;
	if (cleared) {
		trailBuffer.pixels.fill(0);
		pen = { made: 0, path: -3, x: 0, y: 0 };
	}
	if (cleared || pen.made < goal) {
		drawMoves(Math.min(goal, pen.made + FRAME_MOVES));
		trailBuffer.show();
	}
	if (!total) setText("moves", "no new boundary");
	else if (walking) placeTurtle();
	else setText("moves", `${counted(traced.starts.length / 3, "path")}, ${counted(total, "move")}`);
	if (pen.made < total) update({});
	else if (walking) update({ walking: false, paths: true });
});
