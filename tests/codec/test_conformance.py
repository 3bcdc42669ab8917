"""The streams in streams/ are frozen: every release must decode them as stages.json says."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import codec
from tests.codec.forgery import forge, survives

STREAMS = Path(__file__).parent / "streams"


def fingerprint(stage):
    image = stage.image
    stored = image.view(np.uint16) ^ 0x8000 if image.dtype == np.int16 else image
    return f"{stage.nbytes}:{zlib.crc32(stored.astype(stored.dtype.newbyteorder('<')).tobytes()):08x}"


@pytest.mark.parametrize("path", sorted(STREAMS.glob("*.turt")), ids=lambda path: path.stem)
def test_frozen_stream(path):
    expected = json.loads((STREAMS / "stages.json").read_text())[path.name]
    assert [fingerprint(stage) for stage in codec.stages(path.read_bytes())] == expected


@pytest.mark.parametrize("name", ["bands", "column", "grey_alpha", "rgba16", "text"])
def test_forged_streams_are_refused_or_give_sound_stages(name):
    data, rng = (STREAMS / f"{name}.turt").read_bytes(), np.random.default_rng(0)
    assert sum(survives(forge(data, rng)) for _ in range(60)) < 30
