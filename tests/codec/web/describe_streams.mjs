// Decodes the streams on standard input (JSON: [base64, bytes a feed, whether to describe every stage] for each) with turt.js, and prints what came of each.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { DecodeError, Decoder } from "../../../codec/web/turt.js";

function fingerprint(stage) {
	const { width, height, depth, channels, peak, offset } = stage.decoder.header, area = width * height;
	const samples = new (peak > 255 ? Uint16Array : Uint8Array)((depth || 1) * area * channels);
	for (let z = 0; z < (depth || 1); z++) {
		for (let c = 0; c < channels; c++) {
			stage.slice(z).channel(c).forEach((sample, i) => (samples[(z * area + i) * channels + c] = sample + offset));
		}
	}
	const crc = gzipSync(samples, { level: 0 }).subarray(-8).readUInt32LE(); // older Nodes have no zlib.crc32
	return `${stage.nbytes}:${crc.toString(16).padStart(8, "0")}`;
}

// A volume's damage may show only in its pixels.
function orDamaged(work) {
	try {
		return work();
	} catch (error) {
		if (!(error instanceof DecodeError)) throw error;
		return "damaged";
	}
}

function describe([text, size, every]) {
	const bytes = Buffer.from(text, "base64"), decoder = new Decoder({ maxPixels: 1e6 }), stages = [];
	const outcome = orDamaged(() => {
		for (let at = 0; at < bytes.length; at += size) stages.push(...decoder.feed(bytes.subarray(at, at + size)));
		decoder.close();
		return decoder.finished ? "whole" : "cut";
	});
	const last = decoder.stage ? orDamaged(() => fingerprint(decoder.stage)) : null;
	return { outcome, stages: every ? stages.map(fingerprint) : null, last };
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(describe)));
