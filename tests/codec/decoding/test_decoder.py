import tracemalloc
import warnings
import zlib
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest

import codec
from codec.encoding import headers
from codec.format import container
from imgclust import Scan
from tests.codec.pictures import blobs, label_map, volume

MOVES = {"U": (0, -1), "D": (0, 1), "L": (-1, 0), "R": (1, 0)}


@pytest.fixture(scope="module")
def data():
    return codec.encode(Scan(blobs(0), "YXC", (1.0, 2.0), "mm"), colors=24)


def edges_between(labels, a, b):
    edges = Counter()
    for y, x in np.ndindex(labels.shape):
        if x and {labels[y, x - 1], labels[y, x]} == {a, b}:
            edges[(x, y), (x, y + 1)] += 1
        if y and {labels[y - 1, x], labels[y, x]} == {a, b}:
            edges[(x, y), (x + 1, y)] += 1
    return edges


def edges_walked(paths):
    edges = Counter()
    for x, y, moves in paths:
        for move in moves:
            start, x, y = (x, y), x + MOVES[move][0], y + MOVES[move][1]
            edges[tuple(sorted([start, (x, y)]))] += 1
    return edges


@pytest.mark.parametrize("band_pixels", [200, 10**6])
def test_each_stage_splits_one_colour_along_its_paths(monkeypatch, band_pixels):
    monkeypatch.setattr(headers, "BAND_PIXELS", band_pixels)
    image = blobs(1, (24, 31), noise=0.2)
    first, *later = codec.stages(codec.encode(image, colors=20, simplify=0))
    assert np.array_equal(first.palette, [image.mean((0, 1)).round()]) and first.paths == []
    before = first
    for stage in later:
        new, parent, labels = stage.colors - 1, stage.parents[-1], stage.labels
        assert np.array_equal(np.unique(labels), np.arange(stage.colors))
        assert np.array_equal(np.where(labels == new, parent, labels), before.labels)
        assert np.array_equal(np.delete(stage.palette[:-1], parent, 0), np.delete(before.palette, parent, 0))
        assert np.array_equal(stage.image, stage.palette[labels])
        assert edges_walked(stage.paths) == edges_between(labels, parent, new)
        before = stage


def test_every_prefix_decodes_to_its_last_whole_stage(data):
    stages = list(codec.stages(data))
    assert stages[-1].nbytes == len(data)
    for end in range(len(data)):
        whole = [stage for stage in stages if stage.nbytes <= end]
        if whole:
            with pytest.warns(codec.TruncatedWarning):
                assert np.array_equal(codec.decode(data[:end]), whole[-1].image)
        else:
            with pytest.raises(codec.DecodeError):
                codec.decode(data[:end])


def test_any_chunking_gives_the_same_stages(data):
    expected = [(stage.nbytes, stage.image.tobytes()) for stage in codec.stages(data)]
    rng = np.random.default_rng(0)
    for most in (1, 7, 300):
        decoder, got, fed = codec.Decoder(), [], 0
        while fed < len(data):
            start, fed = fed, fed + rng.integers(most + 1)
            for stage in decoder.feed(data[start:fed]):
                assert start < stage.nbytes <= fed
                got.append((stage.nbytes, stage.image.tobytes()))
        assert got == expected and decoder.finished


def test_stopping_at_a_colour_count(data):
    stages = list(codec.stages(data))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.array_equal(codec.decode(data[:-1], colors=5), stages[4].image)
        assert np.array_equal(codec.decode(data, colors=999), stages[-1].image)


def test_every_flipped_bit_is_reported(data):
    for bit in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(codec.DecodeError):
            codec.decode(damaged)


def test_the_short_check_sees_every_single_bit():
    # A CRC is linear, so a flip's effect depends only on its distance from the block's end.
    size = container.LONG_CHECK
    for bit in range(8 * size):
        assert (zlib.crc32((1 << bit).to_bytes(size)) ^ zlib.crc32(bytes(size))) & 0xFFFF


def test_damage_leaves_the_last_good_stage(data):
    good = [stage for stage in codec.stages(data) if stage.nbytes < len(data)][-1]
    decoder = codec.Decoder()
    for piece in (data[:-1] + bytes([data[-1] ^ 1]), b""):
        with pytest.raises(codec.DecodeError, match="checksum"):
            decoder.feed(piece)
    assert np.array_equal(decoder.stage.image, good.image)


def test_errors_name_their_cause(data):
    for bad, cause in ((b"", "empty"), (b"\x89PNG", "not a .turt"), (b"TURT\x07", "version 7"), (data + b"x", "after")):
        with pytest.raises(codec.DecodeError, match=cause):
            codec.decode(bad)


def test_a_header_alone_allocates_nothing(data):
    header, _ = container.read_header(container.Reader(data))
    huge = container.sealed([container.header_block(replace(header, width=20000, height=20000, band_height=20000))])
    tracemalloc.start()
    with pytest.raises(codec.DecodeError, match="max_pixels"):
        codec.decode(huge)
    (stage,) = codec.Decoder(max_pixels=10**9).feed(huge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert stage.colors == 1 and peak < 1 << 20


def test_small_stages_share_chunks_but_wait_little():
    image = blobs(2, (60, 80))
    stages = list(codec.stages(codec.encode(image, lossless=True, colors=200)))
    chunks = [list(group) for _, group in groupby(stages, lambda stage: stage.nbytes)]
    assert len(chunks) < 50
    for first, *_ in chunks[1::3]:
        assert first.nbytes <= 1.1 * len(codec.encode(image, lossless=True, colors=first.colors))


def test_bytes_are_kept_though_no_stage_is_taken(data):
    decoder = codec.Decoder()
    decoder.read(data[:40])
    assert len(decoder.feed(data[40:])) == 24


def test_a_fraction_of_a_colour_is_refused(data):
    with pytest.raises(ValueError, match="whole number"):
        codec.decode(data, colors=2.5)


STREAMS = {
    "poster": lambda: codec.encode(Scan(blobs(0), "YXC", profile=np.random.default_rng(0).bytes(300)), colors=90),
    "finish": lambda: codec.encode(blobs(1, channels=1, dtype=np.int16)),
    "cells": lambda: codec.encode(blobs(2, (300, 301)), max_bytes=200),
    "labels": lambda: codec.encode(label_map(3) * -(10**5)),
    "volume": lambda: codec.encode(volume(4, channels=3), colors=40),
}


@pytest.fixture(params=STREAMS)
def kind_of_stream(request, monkeypatch):
    monkeypatch.setattr(headers, "BAND_PIXELS", 1000)
    monkeypatch.setattr(headers, "LEAST_SLICES", 4)
    return STREAMS[request.param]()


def test_any_stage_becomes_a_complete_stream_of_its_own(kind_of_stream):
    stages = list(codec.stages(kind_of_stream))
    assert stages[-1].to_bytes() == kind_of_stream
    for stage in stages:
        decoder = codec.Decoder()
        last = decoder.feed(cut := stage.to_bytes())[-1]
        assert decoder.finished and (last.colors, last.exact) == (stage.colors, stage.exact)
        assert np.array_equal(codec.decode(cut), stage.image) and decoder.metadata == stage.metadata


def test_a_stage_names_the_colour_that_it_split(kind_of_stream):
    stages = list(codec.stages(kind_of_stream))
    for before, stage in pairwise(stages):
        if stage.is_finish:
            assert stage.split is None and np.array_equal(stage.palette[stage.labels][..., 0], stage.image)
            continue
        index, new_index, was, kept, new = stage.split
        assert (index, new_index) == (stage.parents[-1], stage.colors - 1)
        assert np.array_equal([was, kept, new], [before.palette[index], stage.palette[index], stage.palette[-1]])
    assert stages[0].split is None


def test_pieces_give_the_same_stages_as_the_whole(kind_of_stream):
    decoder = codec.Decoder()
    pieces = (kind_of_stream[start : start + 50] for start in range(0, len(kind_of_stream), 50))
    got = [stage.image for piece in pieces for stage in decoder.feed(piece)]
    assert np.array_equal(got, [stage.image for stage in codec.stages(kind_of_stream)])


def test_asking_for_colours_that_only_a_finish_has_gives_the_last_split():
    *_, poster, last = codec.stages(data := codec.encode(blobs(0)))
    assert np.array_equal(codec.decode(data, last.colors - 1), poster.image)
    assert np.array_equal(codec.decode(data, last.colors), blobs(0))
    with pytest.warns(codec.TruncatedWarning):
        assert np.array_equal(codec.decode(data[:-1]), poster.image)
