"""The streams in streams/ are frozen: every release must decode them as stages.json says."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import codec
from codec.encoding.labels import id_parts
from codec.encoding.samples import Samples
from tests.codec.forgery import forge, survives

STREAMS = Path(__file__).parent / "streams"
ALL_STREAMS = sorted(STREAMS.rglob("*.turt"))


def stored(stage):
    """A stage's samples as its stream holds them."""
    image, header = stage.image, stage.header
    if header.categorical:
        return id_parts(image.ravel())[:, : header.channels]
    return Samples(image, header.dtype).take()


def fingerprint(stage):
    samples = stored(stage)
    return f"{stage.nbytes}:{zlib.crc32(samples.astype(samples.dtype.newbyteorder('<')).tobytes()):08x}"


@pytest.mark.parametrize("path", ALL_STREAMS, ids=lambda path: path.stem)
def test_frozen_stream(path):
    expected = json.loads(path.with_name("stages.json").read_text())[path.name]
    assert [fingerprint(stage) for stage in codec.stages(path.read_bytes())] == expected


@pytest.mark.parametrize(
    "name",
    [
        "bands",
        "column",
        "grey_alpha",
        "rgba16",
        "text",
        *(f"version2/{path.stem}" for path in STREAMS.glob("*/*.turt")),
    ],
)
def test_forged_streams_are_refused_or_give_sound_stages(name):
    data, rng = (STREAMS / f"{name}.turt").read_bytes(), np.random.default_rng(0)
    assert sum(survives(forge(data, rng)) for _ in range(60)) < 30
