// Small helpers for the page's elements and canvases.
export const $ = (id) => document.getElementById(id);
export const grouped = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${grouped(n)} ${noun}${n === 1 ? "" : "s"}`;
export const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
export const nextFrame = () => new Promise(requestAnimationFrame);

export function fromBase64(base64) {
	const text = atob(base64), bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
	return bytes;
}

export function setText(id, text) {
	if ($(id).textContent !== text) $(id).textContent = text;
}

export function fail(error) {
	$("decoding").hidden = true;
	setText("status", `This page cannot be shown: ${error.message}`);
}

// A function that says whether its arguments differ from the last time, so that parts redraw only when they must.
export function watcher() {
	let last = [];
	return (...values) => {
		const changed = values.some((value, i) => value !== last[i]);
		last = values;
		return changed;
	};
}

// Clear a plot, and return its context and size in CSS pixels.
export function clearPlot(canvas) {
	const { clientWidth: width, clientHeight: height } = canvas, context = canvas.getContext("2d");
	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	context.scale(devicePixelRatio, devicePixelRatio);
	return { context, width, height };
}

// A full-size buffer for a canvas, with each pixel as one number: red in the low byte, alpha in the high.
export function pixelBuffer(canvas, width, height) {
	Object.assign(canvas, { width, height });
	const image = new ImageData(width, height);
	return { pixels: new Int32Array(image.data.buffer), show: () => canvas.getContext("2d").putImageData(image, 0, 0) };
}
