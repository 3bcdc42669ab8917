// A whole stream that ends at a chosen stage. Nothing is coded again: a decoder needs no byte that it has not read.
import { crc32 } from "../turt.js";
import { decoder } from "./stream.js";

const EXACT = 16, HAS_METADATA = 32;

function numberBytes(value) {
	const byte = (value & 63) | (value > 63 ? 64 : 0), odd = byte.toString(2).replaceAll("0", "").length & 1;
	return [byte | (odd << 7), ...(value > 63 ? numberBytes(value >>> 6) : [])];
}

const numbersBytes = (...numbers) => Uint8Array.from(numbers.flatMap(numberBytes));

function headerBlock(colors) {
	const { header, header: { numbers, channels, peak }, tree: { color } } = decoder;
	let [flags] = numbers;
	if (colors < header.colors || header.finishColors) flags &= ~EXACT;
	if (!decoder.packedMetadata) flags &= ~HAS_METADATA;
	const added = [header.depth, header.cell, header.arrayType, Math.min(header.metadataAfter, colors), 0];
	const version = flags < 128 && added.join() === "0,1,0,1,0" ? 1 : 2;
	const first = [...color.subarray(4, 4 + channels)].flatMap((sample) => (peak > 255 ? [sample, sample >> 8] : sample));
	return [
		Uint8Array.of(84, 85, 82, 84, version),
		numbersBytes(flags, ...numbers.slice(1, 4), colors, ...(version > 1 ? added : [])),
		Uint8Array.from(first),
	];
}

function* chunkBlock({ done, count, treePiece, pieces }, colors) {
	const upTo = (piece, end) => piece.subarray(0, end - piece.byteOffset);
	const kept = [upTo(treePiece, pieces[0].byteOffset), ...pieces];
	if (done + count > colors) {
		count = colors - done;
		kept[0] = upTo(treePiece, decoder.tree.ends[colors]);
		for (const [b, piece] of pieces.entries()) kept[1 + b] = upTo(piece, (yield* decoder.band(b)).ends[colors]);
	}
	const [tree, first, ...others] = kept.map((piece) => piece.length);
	return [numbersBytes(2 * (tree + first) + (count > 1), ...others, ...(count > 1 ? [count] : [])), ...kept];
}

// Yields now and then. Returns the parts of the file that ends with the split that gives so many colours.
export function* cutStream(colors) {
	const { chunks, packedMetadata, header } = decoder, blocks = [headerBlock(colors)];
	for (const chunk of chunks) if (chunk.done < colors) blocks.push(yield* chunkBlock(chunk, colors));
	const before = chunks.filter(({ done }) => done < Math.min(header.metadataAfter, colors)).length;
	if (packedMetadata) blocks.splice(1 + before, 0, [numbersBytes(packedMetadata.length), packedMetadata]);
	let crc = 0;
	return blocks.flatMap((parts) => {
		crc = parts.reduce((sum, part) => crc32(part, sum), crc);
		const short = parts.reduce((size, part) => size + part.length, 0) < 256;
		return [...parts, Uint8Array.of(crc, crc >> 8, crc >> 16, crc >> 24).subarray(0, short ? 2 : 4)];
	});
}
