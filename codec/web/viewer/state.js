// What the page shows. Every change goes through `update`, and the parts redraw once a frame.
import { about } from "./stream.js";

export const state = {
	get colors() { // in the tree
		return Math.min(this.stage, about.colors);
	},
	stage: 0, // the one shown, counting from 1; a finish comes after the last split
	arrived: 0, // the last stage that the decoder has given
	decoded: 0, // the last stage that can be shown
	slice: 0,
	sheet: null, // {z, nodes, exact, original}: sources for the picture, new whenever colours change
	loaded: false,
	playing: false,
	paths: false,
	walking: false,
	comparing: false,
	received: 0, // bytes, of the download that is being played
	original: null, // its samples, once they are unpacked
	window: null, // {level, width}, or null for the automatic curve
	wipe: 0.5, // as a share of the viewport's width
	pointed: 0, // the node under the pointer in the tree or palette
	pinned: 0, // the node chosen there by click or key
	probe: null, // the pointer's place in the viewport
	view: null, // {width, height, scale, x, y} in device pixels; x and y place the picture's corner
};

const parts = [];
let scheduled = false;

export function onUpdate(draw) {
	parts.push(draw);
}

export function update(changes) {
	Object.assign(state, changes);
	if (scheduled) return;
	scheduled = true;
	requestAnimationFrame(() => {
		scheduled = false;
		if (state.view) for (const draw of parts) draw();
	});
}
