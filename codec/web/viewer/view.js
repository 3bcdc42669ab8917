// Zooming, panning and the wipe's handle.
import { clamp } from "../turt.js";
import { $, setText } from "./dom.js";
import { goToSlice } from "./sheet.js";
import { onUpdate, state, update } from "./state.js";
import { decoder } from "./stream.js";
import { dragWindow } from "./tones.js";

const viewport = $("viewport");
const CLOSEST = 128; // device pixels to a pixel
let fitted = true, scrolled = 0;

function fitScale({ width, height }) {
	const margin = 28 * devicePixelRatio, room = (size) => Math.max(size - margin, size / 2);
	const scale = Math.min(room(width) / decoder.header.width, room(height) / decoder.header.height, CLOSEST);
	return Math.floor(scale) > 0.8 * scale ? Math.floor(scale) : scale; // a whole scale gives even pixels
}

// The picture is centred along an axis on which it fits, and else stays in sight.
function setView({ width, height, scale, x, y }) {
	const place = (at, size, room) => Math.round(size <= room ? (room - size) / 2 : clamp(at, room / 2 - size, room / 2));
	x = place(x, scale * decoder.header.width, width);
	y = place(y, scale * decoder.header.height, height);
	update({ view: { width, height, scale, x, y } });
}

export function zoomToFit() {
	setView({ ...state.view, scale: fitScale(state.view) });
	fitted = true;
}

export function zoomTo(wanted, at = { x: state.view.width / 2, y: state.view.height / 2 }) {
	const { view } = state, scale = clamp(wanted, Math.min(fitScale(view), 1), CLOSEST), ratio = scale / view.scale;
	setView({ ...view, scale, x: at.x + (view.x - at.x) * ratio, y: at.y + (view.y - at.y) * ratio });
	fitted = false;
}

// To the next power of two, up or down.
export function zoomStep(direction, at) {
	const level = Math.log2(state.view.scale);
	zoomTo(2 ** (direction > 0 ? Math.floor(level + 1.1) : Math.ceil(level - 1.1)), at);
}

export function pan(right, down) {
	setView({ ...state.view, x: state.view.x + right, y: state.view.y + down });
}

export const moveWipe = (wipe) => update({ wipe: clamp(wipe, 0, 1) });

function placeOf(event) {
	const { left, top } = viewport.getBoundingClientRect();
	return { x: (event.clientX - left) * devicePixelRatio, y: (event.clientY - top) * devicePixelRatio };
}

function resize() {
	const box = viewport.getBoundingClientRect();
	const [width, height] = [box.width, box.height].map((size) => Math.max(1, Math.round(size * devicePixelRatio)));
	const view = { ...state.view, width, height };
	setView(fitted ? { ...view, scale: fitScale(view) } : view);
}

export function startView() {
	resize();
	new ResizeObserver(resize).observe(viewport);
	addEventListener("resize", resize); // also when only the pixel ratio changes

	const held = new Map(); // one pointer pans, and two also pinch
	viewport.onpointerdown = (event) => {
		if (event.button && (event.button !== 2 || $("window").hidden)) return;
		update({ probe: placeOf(event) }); // a finger has no hover
		(event.target.closest("#wipe") ?? viewport).setPointerCapture(event.pointerId);
		held.set(event.pointerId, placeOf(event));
	};
	viewport.onpointermove = (event) => {
		const from = held.get(event.pointerId), to = placeOf(event);
		update({ probe: to });
		if (!from) return;
		const other = [...held.values()].find((place) => place !== from);
		const apart = (place) => Math.hypot(place.x - other.x, place.y - other.y) || 1;
		if (event.buttons & 2) dragWindow((to.x - from.x) / devicePixelRatio, (to.y - from.y) / devicePixelRatio);
		else if (event.target === $("wipe")) moveWipe(to.x / state.view.width);
		else if (other) zoomTo((state.view.scale * apart(to)) / apart(from), other);
		else pan(to.x - from.x, to.y - from.y);
		held.set(event.pointerId, to);
	};
	viewport.onpointerup = viewport.onpointercancel = (event) => held.delete(event.pointerId);
	viewport.onpointerleave = (event) => event.pointerType === "touch" || update({ probe: null });
	viewport.ondblclick = (event) => zoomStep(event.shiftKey ? -1 : 1, placeOf(event));
	viewport.onwheel = (event) => {
		event.preventDefault();
		const travel = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1); // lines, a pinch, or pixels
		if (decoder.header.depth > 1 && !event.ctrlKey) {
			const slices = Math.trunc((scrolled += clamp(travel / 40, -1, 1))); // a touchpad sends many small steps
			scrolled -= slices;
			return goToSlice(state.slice + slices);
		}
		zoomTo(state.view.scale * 2 ** -clamp(travel / 300, -1, 1), placeOf(event));
	};
	$("zoom-in").onclick = () => zoomStep(1);
	$("zoom-out").onclick = () => zoomStep(-1);
	$("zoom").onclick = () => (fitted ? zoomTo(1) : zoomToFit());
}

// The part of the viewport that the picture covers.
export function covered({ width, height, scale, x, y }) {
	const end = (at, size, room) => clamp(at + Math.max(1, Math.round(size * scale)), 0, room);
	const right = end(x, decoder.header.width, width), bottom = end(y, decoder.header.height, height);
	return { left: Math.max(x, 0), top: Math.max(y, 0), right, bottom };
}

onUpdate(() => {
	const { left, top, right, bottom } = covered(state.view), px = (size) => `${size / devicePixelRatio}px`;
	Object.assign($("checks").style, { left: px(left), top: px(top), width: px(right - left), height: px(bottom - top) });
	$("checks").style.backgroundImage = decoder.header.alpha ? "" : "none";
	setText("zoom", `${(100 * state.view.scale).toFixed(state.view.scale < 0.02 ? 2 : 0)}%`);
	$("wipe").hidden = !state.comparing;
	$("wipe").style.left = `${100 * state.wipe}%`;
	$("wipe").ariaValueNow = Math.round(100 * state.wipe);
});
