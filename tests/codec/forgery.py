"""Streams that are wrong inside but have valid checks, so that the damage reaches the kernels."""

from contextlib import suppress
from dataclasses import replace

import codec
from codec.format import container


def blocks_of(data):
    reader = container.Reader(data)
    header, crc = container.read_header(reader)
    data, chunks = data[reader.position :], []
    if header.has_metadata:
        reader = container.Reader(data)
        _, crc = container.read_metadata(reader, crc)
        data = data[reader.position :]
    while data:
        reader = container.Reader(data)
        chunks.append(container.read_chunk(reader, header.bands))
        crc = reader.check(crc)
        data = data[reader.position :]
    return replace(header, has_metadata=False), chunks


def forge(data, rng):
    header, chunks = blocks_of(data)
    change = rng.integers(8) if chunks else 0
    if change == 0:
        name = str(rng.choice(["width", "height", "band_height", "colors"]))
        header = replace(header, **{name: max(1, getattr(header, name) + int(rng.integers(-20, 21)))})
    elif change == 1:
        channels, dtype = int(rng.integers(1, 5)), container.DTYPES[rng.integers(3)]
        header = replace(header, channels=channels, dtype=dtype, first_color=(128,) * channels)
    else:
        index = rng.integers(len(chunks))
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
    decoder = codec.Decoder()
    with suppress(codec.DecodeError):
        decoder.feed(data)
    if stage := decoder.stage:
        assert len(set(stage.labels.ravel().tolist())) == len(stage.palette) == stage.colors
        assert (stage.palette[stage.labels].ravel() == stage.image.ravel()).all()
    return decoder.finished
