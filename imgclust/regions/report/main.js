// Ties the parts together: the region under the pointer, or else the one last clicked, is lit in all of them.

const DRAG = 4; // screen pixels; a press that moves less is a click

const picture = new Picture(), table = new RegionTable(), stage = $("#stage");
const size = column("volume_ml") ?? column("size"), mean = columns.find((each) => each.name.startsWith("mean"));
const roundness = column("circularity") ?? column("sphericity");
const histograms = [column("diameter"), mean, roundness].map((each) => new Histogram(each.name));
let pinned = -1, press = null;

function describe() {
  const { summary } = about, sizes = [10, 50, 90].map((percent) => `D${percent} ${format(summary[`d${percent}`])}`);
  const cover = `${count.toLocaleString("en")} region${count === 1 ? "" : "s"}`;
  const spread = `, covering ${(100 * summary.area_fraction).toFixed(1)}%. Diameters by count: ${sizes.join(", ")}`;
  document.title = $("#title").textContent = about.title;
  $("#details").textContent = about.details;
  $("#summary").textContent = cover + (count ? `${spread} ${unitOf("diameter")}` : "");
  document.querySelectorAll(".side").forEach((side, place) => (side.textContent = about.sides[place] ?? ""));
}

function light(row, scroll) {
  if (row < 0) row = pinned;
  if (row === picture.lit) return;
  picture.light(row);
  table.light(row, scroll);
  for (const histogram of histograms) histogram.light(row);
  $("#tip").hidden = row < 0;
  if (row < 0) return;
  const figures = `${format(size.values[row])} ${size.unit}, ${mean.name} ${format(mean.values[row])}`;
  $("#tip").textContent = `region ${column("label").values[row]}: ${figures}`;
}

function showSlice(slice) {
  $("#slice").value = slice;
  $("#depth").textContent = `${about.axis} ${about.slices[slice]}`;
  picture.show(slice);
}

function goTo(row, scroll) {
  if (row < 0 || row === picture.lit) return;
  light(row, scroll);
  showSlice(places[5 * row]);
  picture.reveal(row);
}

stage.onpointerdown = (event) => {
  press = { x: event.clientX, y: event.clientY, dragged: false };
  stage.setPointerCapture(event.pointerId);
};
stage.onpointermove = (event) => {
  if (!press) return light(picture.rowAt(event), true);
  const right = event.clientX - press.x, down = event.clientY - press.y;
  if (!press.dragged && Math.hypot(right, down) < DRAG) return;
  press = { x: event.clientX, y: event.clientY, dragged: true };
  picture.drag(right, down);
};
stage.onpointerup = (event) => {
  if (press && !press.dragged) light((pinned = picture.rowAt(event)), true);
  press = null;
};
stage.onpointercancel = () => (press = null);
stage.onpointerleave = () => light(-1, true);
stage.ondblclick = () => picture.reset();
stage.onwheel = (event) => {
  event.preventDefault();
  picture.zoomAt(event, 2 ** (-event.deltaY / 300));
};

const rowOf = (event) => Number(event.target.closest("tr")?.dataset.row ?? -1);
$("tbody").onpointermove = (event) => goTo(rowOf(event), false);
$("tbody").onclick = (event) => goTo((pinned = rowOf(event)), false);
$("tbody").onpointerleave = () => (pinned < 0 ? light(-1, false) : goTo(pinned, false));
$("#list").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  goTo((pinned = table.after(picture.lit, step)), true);
};

$("#controls").oninput = () => {
  picture.mode = $("#controls").mode.value;
  picture.repaint();
  showSlice($("#slice").valueAsNumber);
};
$("#slicer").hidden = !about.axis;
$("#slice").max = about.slices.length - 1;

describe();
const largest = size.values.reduce((best, value, row) => (value > size.values[best] ? row : best), 0);
showSlice(count ? places[5 * largest] : about.slices.length >> 1);
