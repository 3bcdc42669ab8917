"""Streams that are wrong inside but have valid checks, so that the damage reaches the kernels."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

import codec
from codec.format import container
from codec.format.metadata import read_metadata

MAX_PIXELS = 10**6


def blocks_of(data):
    """The header and the chunks, of which a finish is the last. The metadata is left out."""
    reader = container.Reader(data)
    header, crc = container.read_header(reader)
    data, chunks, awaited = data[reader.position :], [], header.has_metadata
    while data:
        reader = container.Reader(data)
        if awaited and 1 + sum(chunk.splits for chunk in chunks) >= header.metadata_after:
            (_, crc), awaited = read_metadata(reader, header, crc), False
        else:
            chunks.append(container.read_chunk(reader, header.bands))
            crc = reader.check(crc)
        data = data[reader.position :]
    return replace(header, has_metadata=False), chunks


def forge_header(header, rng):
    """One field changed. A version 1 header stays one."""
    added = ["depth", "cell", "metadata_after", "finish_colors", "categorical", "array_type"] * (header.version > 1)
    name = str(rng.choice(["width", "height", "band_height", "colors", *added]))
    if name == "categorical":
        return replace(header, categorical=not header.categorical)
    if name == "array_type":
        return replace(header, array_type=container.ARRAY_TYPES[rng.integers(len(container.ARRAY_TYPES))])
    value = getattr(header, name) + int(rng.integers(-20, 21))
    if added and rng.random() < 0.3:
        value = int(2 ** rng.uniform(0, 32))
    return replace(header, **{name: max(name not in ("depth", "finish_colors"), value)})


def forge(data, rng):
    header, chunks = blocks_of(data)
    change = rng.integers(8) if chunks else 0
    if change == 0:
        header = forge_header(header, rng)
    elif change == 1:
        channels, dtype = int(rng.integers(1, 5)), container.DTYPES[rng.integers(3)]
        header = replace(header, channels=channels, dtype=dtype, first_color=(128,) * channels)
    else:
        index = -1 if header.finish_colors and rng.random() < 0.5 else rng.integers(len(chunks))
        splits, pieces = chunks[index]
        band = rng.integers(len(pieces))
        piece, place = pieces[band], rng.integers(len(pieces[band]) + 1)
        if change == 2:
            splits = int(rng.integers(2, 4 * splits + 2))
        elif change == 3:
            pieces[band] = piece[:place]
        elif change == 4:
            pieces[band] = piece[:place] + bytes([rng.choice([0, 255])]) * int(rng.integers(1, 3000))
        elif change == 5:
            pieces[band] = piece[:place] + rng.bytes(rng.integers(1, 3000))
        else:
            pieces[band] = piece[:place] + rng.bytes(1) + piece[place + 1 :]
        chunks[index] = container.Chunk(splits, pieces)
    return container.sealed([container.header_block(header), *map(container.chunk_block, chunks)])


def survives(data):
    """Whether the stream decodes to its end. Either way its last good stage must be sound, and nothing may crash."""
    decoder, stages = codec.Decoder(MAX_PIXELS), []
    with suppress(codec.DecodeError):
        stages.extend(decoder.read(data))
    for stage in stages[-1:] + [stage for stage in stages[-2:-1] if stages[-1].is_finish]:
        try:
            with np.errstate(over="ignore"):  # a forged array type may be too small
                labels, palette, image = stage.labels, stage.palette, stage.image
        except codec.DecodeError:
            assert stage.header.depth, "only a volume is checked as late as this"
            return False
        if not (stage.is_finish or stage.header.depth):
            assert len(np.unique(labels)) == len(palette) == stage.colors
        assert image.shape[: labels.ndim] == labels.shape == stage.header.shape
        assert (palette[labels].ravel() == image.ravel()).all()
    return decoder.finished
