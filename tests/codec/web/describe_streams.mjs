// Decodes the streams on standard input (JSON: [base64, bytes a feed] pairs) with turt.js, and prints what came of each.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { DecodeError, Decoder } from "../../../codec/web/turt.js";

function fingerprint(stage) {
	const { width, height, channels, peak, offset } = stage.decoder.header;
	const samples = new (peak > 255 ? Uint16Array : Uint8Array)(width * height * channels);
	for (let c = 0; c < channels; c++) stage.channel(c).forEach((sample, i) => (samples[i * channels + c] = sample + offset));
	const crc = gzipSync(samples, { level: 0 }).subarray(-8).readUInt32LE(); // older Nodes have no zlib.crc32
	return `${stage.nbytes}:${crc.toString(16).padStart(8, "0")}`;
}

function describe([text, size]) {
	const bytes = Buffer.from(text, "base64"), decoder = new Decoder({ maxPixels: 1e6 }), stages = [];
	let outcome;
	try {
		for (let at = 0; at < bytes.length; at += size) stages.push(...decoder.feed(bytes.subarray(at, at + size)));
		decoder.close();
		outcome = decoder.finished ? "whole" : "cut";
	} catch (error) {
		if (!(error instanceof DecodeError)) throw error;
		outcome = "damaged";
	}
	return { outcome, stages: outcome === "whole" ? stages.map(fingerprint) : null, last: decoder.stage ? fingerprint(decoder.stage) : null };
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(describe)));
