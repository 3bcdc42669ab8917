// What the page holds, and small helpers. A "row" is a region's place in the table as it was written; -1 is none.

const $ = (selector) => document.querySelector(selector);
const about = JSON.parse($("#about").textContent);
const count = about.summary.count;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function embedded(kind, place = 0) {
  const text = atob(document.getElementsByClassName(kind)[place].textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes]);
}

async function inflated(Type, kind, place) {
  const stream = embedded(kind, place).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

function format(value) {
  if (value === null || Number.isNaN(value)) return "";
  const size = Math.abs(value);
  if (size >= 1e10 || (size > 0 && size < 1e-3)) return value.toExponential(3);
  return Number.isInteger(value) || size >= 1000 ? value.toFixed(0) : value.toPrecision(4);
}

function unitOf(name) {
  const [base, power] = about.summary.unit.replace(/^um/, "\u00b5m").split("^");
  if (name === "volume_ml") return "mL";
  if (!base) return "";
  if (name === "size") return base + (power === "2" ? "\u00b2" : "\u00b3");
  if (name === "surface") return base + "\u00b2";
  return /^(diameter|perimeter|m..or_axis|feret_max)$/.test(name) ? base : "";
}

const columns = await Promise.all(
  about.columns.map(async ({ name, bytes }, place) => {
    const values = await inflated(bytes === 4 ? Float32Array : Float64Array, "column", place);
    return { name, unit: unitOf(name), values };
  }),
);
const column = (name) => columns.find((each) => each.name === name);
const colours = await inflated(Uint8Array, "colours"); // each row's place in the palette
const places = await inflated(Float32Array, "places"); // each row's best slice, then its top, bottom, left and right

