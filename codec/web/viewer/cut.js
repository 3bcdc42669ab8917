// A whole stream that ends at a chosen stage. Nothing is coded again: a range decoder needs no byte that it has not read.
import { crc32 } from "../turt.js";
import { decoder } from "./stream.js";

function numberBytes(value) {
	const byte = (value & 63) | (value > 63 ? 64 : 0), odd = byte.toString(2).replaceAll("0", "").length & 1;
	return [byte | (odd << 7), ...(value > 63 ? numberBytes(value >>> 6) : [])];
}

const numbersBytes = (numbers) => Uint8Array.from(numbers.flatMap(numberBytes));

function headerBlock(colors) {
	const { flags, width, height, band, peak, channels } = decoder.header, [{ end }] = decoder.blocks;
	const numbers = [colors < decoder.header.colors ? flags & ~16 : flags, width, height, band % height, colors];
	const firstColor = decoder.bytes.subarray(end - channels * (peak > 255 ? 2 : 1), end);
	return [decoder.bytes.subarray(0, 5), numbersBytes(numbers), firstColor];
}

function shortChunk({ done, starts }, colors) {
	const pieces = [decoder.tree, ...decoder.bands].map(({ ends }, i) => decoder.bytes.subarray(starts[i], ends[colors]));
	const [tree, first, ...others] = pieces.map((piece) => piece.length), count = colors - done;
	return [numbersBytes([2 * (tree + first) + (count > 1), ...others, ...(count > 1 ? [count] : [])]), ...pieces];
}

// Returns the file's parts.
export function cutStream(colors) {
	const blocks = decoder.blocks.slice(1).filter(({ done = 0 }) => done < colors).map((block) =>
		block.done + block.count > colors ? shortChunk(block, colors) : [decoder.bytes.subarray(block.start, block.end)]);
	let crc = 0;
	return [headerBlock(colors), ...blocks].flatMap((parts) => {
		crc = parts.reduce((sum, part) => crc32(part, sum), crc);
		const short = parts.reduce((size, part) => size + part.length, 0) < 256;
		return [...parts, Uint8Array.of(crc, crc >> 8, crc >> 16, crc >> 24).subarray(0, short ? 2 : 4)];
	});
}
