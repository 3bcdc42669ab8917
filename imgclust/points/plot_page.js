// Fit the plot to its window. plotly runs this once the plot is drawn.
const plot = document.getElementById("points"), sides = plot.layout.meta?.sides;
const ABOVE = { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: 0.15 };
let turned = false;

async function fit() {
	const narrow = innerWidth < 700, legend = { itemsizing: "constant", ...(narrow && ABOVE) };
	await Plotly.relayout(plot, { legend, "font.size": narrow ? 10 : 12 });
	if (sides && !turned) {
		// The camera's angle of view is vertical, so in a tall window the box must shrink. Moving the camera back would
		// show a cropped plot first: plotly puts off every move until half a second after it has drawn.
		const { width, height } = plot.querySelector("#scene").getBoundingClientRect();
		const [x, y, z] = sides.map((side) => side * Math.min(1, width / (1.2 * height)));
		await Plotly.relayout(plot, { "scene.aspectratio": { x, y, z } });
		await new Promise(requestAnimationFrame);
	}
	document.body.ariaBusy = false;
}

plot.on("plotly_relayouting", () => (turned = true));
new ResizeObserver(fit).observe(document.body);
