// Fit the plot to its window. plotly runs this once the plot is drawn.
const plot = document.getElementById("points"), reach = plot.layout.meta?.reach;
const ABOVE = { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: 0.15 };
let turned = false;

async function fit() {
	const narrow = innerWidth < 700, legend = { itemsizing: "constant", ...(narrow && ABOVE) };
	await Plotly.relayout(plot, { legend, "font.size": narrow ? 10 : 12 });
	if (reach && !turned) {
		// The camera's angle of view is vertical, so in a tall window it must stand further back.
		const { width, height } = plot.querySelector("#scene").getBoundingClientRect();
		const distance = reach * Math.max(1, (1.2 * height) / width);
		await Plotly.relayout(plot, { "scene.camera.eye": { x: 0.64 * distance, y: 0.64 * distance, z: 0.42 * distance } });
	}
	document.body.ariaBusy = false;
}

plot.on("plotly_relayouting", () => (turned = true));
new ResizeObserver(fit).observe(document.body);
