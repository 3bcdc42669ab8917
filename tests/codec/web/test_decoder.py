"""turt.js under Node, against the frozen streams and the Python decoder."""

import gzip
import json
import shutil
import subprocess
import warnings
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import codec
from codec.encoding import headers
from codec.format import container
from imgclust import Scan
from tests.codec.forgery import blocks_of, forge
from tests.codec.pictures import SHAPES, blobs
from tests.codec.test_conformance import STREAMS, fingerprint

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="there is no node on PATH")

MODULE = Path(codec.__file__).parent / "web" / "turt.js"
WHOLE = 1 << 30


def node(*arguments, given):
    return json.loads(subprocess.check_output(["node", *arguments], input=json.dumps(given), text=True))


def in_node(streams, feed=WHOLE, every=True):
    given = [[b64encode(each).decode(), feed, every] for each in streams]
    return node(Path(__file__).with_name("describe_streams.mjs"), given=given)


def evaluate(body, *streams):
    """The result of a function's body, which sees the module's exports and `streams`."""
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ decode, Decoder }} from "{MODULE.as_uri()}";
        const streams = JSON.parse(readFileSync(0, "utf8")).map((text) => Buffer.from(text, "base64"));
        console.log(JSON.stringify(await (async () => {{ {body} }})()));"""
    return node("--input-type=module", "-e", script, given=[b64encode(each).decode() for each in streams])


def in_python(data):
    decoder = codec.Decoder(max_pixels=10**6)
    try:
        decoder.feed(data)
        with warnings.catch_warnings(action="ignore"):
            decoder.close()
        outcome = "whole" if decoder.finished else "cut"
    except codec.DecodeError:
        outcome = "damaged"
    try:
        return outcome, decoder.stage and fingerprint(decoder.stage)
    except codec.DecodeError:  # a volume's damage may show only in its pixels
        return outcome, "damaged"


def assert_same_fate(streams):
    fates = list(map(in_python, streams))
    assert [(each["outcome"], each["last"]) for each in in_node(streams, every=False)] == fates
    return {outcome for outcome, _ in fates}


def test_the_module_is_small():
    """Every page with a <turt-image> fetches it before it can show anything."""
    assert len(gzip.compress(MODULE.read_bytes())) < 18 * 1024


@pytest.mark.parametrize("feed", [1, 61, WHOLE])
@pytest.mark.parametrize("folder", [STREAMS, STREAMS / "version2"], ids=["1", "2"])
def test_frozen_streams(folder, feed):
    expected = json.loads((folder / "stages.json").read_text())
    got = in_node([(folder / name).read_bytes() for name in expected], feed)
    assert [each["stages"] for each in got] == list(expected.values())
    assert {each["outcome"] for each in got} == {"whole"}


def test_fresh_streams(monkeypatch):
    rng, streams = np.random.default_rng(0), []
    for seed in range(48):
        monkeypatch.setattr(headers, "BAND_PIXELS", rng.choice([100, 10**6]))
        shape, dtype = [*SHAPES, (3, 1400), (70, 90)][seed % 8], container.DTYPES[seed % 3]
        image = blobs(seed, shape, int(rng.integers(1, 5)), dtype, noise=rng.choice([0, 0.02, 1]))
        streams.append(codec.encode(image, colors=int(rng.integers(2, 80))))
    assert [each["stages"] for each in in_node(streams)] == [list(map(fingerprint, codec.stages(s))) for s in streams]


def test_fresh_volumes_label_maps_and_finishes(monkeypatch):
    """Large enough that every coder pauses, and that spans reach their limit."""
    monkeypatch.setattr(headers, "BAND_PIXELS", 10_000)
    monkeypatch.setattr(headers, "SLAB_PIXELS", 50_000)
    volume = np.stack([np.roll(blobs(0, (24, 600), 1, np.int16), z, 1) for z in range(17)])
    colored = np.stack([blobs(z, (20, 30), 4) for z in range(6)])
    streams = [codec.encode(blobs(c, (150, 160), c, container.DTYPES[c % 3])) for c in range(1, 5)]
    streams += [codec.encode(volume), codec.encode(colored), codec.encode(volume, colors=9)]
    streams += [codec.encode(labels // 9000, categorical=True) for labels in (volume, volume[0])]
    streams.append(codec.encode(blobs(0, (301, 403)), max_bytes=200))
    last = [list(codec.stages(data))[-1] for data in streams]
    assert [stage.is_finish for stage in last[:6]] == [True] * 6 and last[4].header.bands > 1 < last[-1].header.cell
    assert [each["last"] for each in in_node(streams, every=False)] == list(map(fingerprint, last))


def test_a_volume_decodes_only_the_slab_that_is_asked_for():
    header, chunks = blocks_of(data := (STREAMS / "version2" / "volume.turt").read_bytes())
    chunks[-1].pieces[-1] = b""
    body = """return [0, -1].map((z) => {
        const decoder = new Decoder(), stage = decoder.feed(streams[0]).at(-1);
        const slice = stage.slice(z && decoder.header.depth - 1);
        try { return [...slice.channel(0)]; } catch (error) { return error.message; }
    });"""
    first, last = evaluate(body, container.stream_of(header, b"", chunks))
    assert first == codec.decode(data)[0].ravel().tolist() and "damaged" in last


def test_more_nodes_than_16_bits_hold():
    image = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    data = codec.encode(image, colors=39_000)
    colors, rgba = evaluate("const { colors, rgba } = decode(streams[0]); return [colors, [...rgba]];", data)
    assert colors == 39_000 and np.array_equal(np.reshape(rgba, (200, 200, 4))[..., :3], codec.decode(data))


def test_prefixes_flipped_bits_and_extra_bytes_fare_as_in_python():
    data = codec.encode(Scan(blobs(0, (17, 23)), "YXC", (1.0, 2.0), "mm"), colors=8)
    flipped = [data[:i] + bytes([data[i] ^ 1 << bit]) + data[i + 1 :] for i in range(len(data)) for bit in range(8)]
    assert assert_same_fate([data[:end] for end in range(len(data) + 1)]) == {"whole", "cut", "damaged"}
    assert assert_same_fate([*flipped, data + b"\0"]) == {"damaged"}


def test_damage_under_valid_checks_fares_as_in_python():
    rng = np.random.default_rng(0)
    names = ("bands", "column", "grey_alpha", "one_pixel", "rgba", "rgba16", "signed_with_metadata", "text")
    streams = [forge((STREAMS / f"{name}.turt").read_bytes(), rng) for name in names for _ in range(60)]
    assert assert_same_fate(streams) == {"whole", "cut", "damaged"}


def ids_fit(data):
    """Python casts labels to the header's array type, and turt.js gives them as stored."""
    try:
        header, _ = container.read_header(container.Reader(data))
    except (codec.DecodeError, container.IncompleteError):
        return True
    return not header.categorical or max(header.array_type.itemsize, 2) >= 2 * header.channels


def test_forged_version_2_fares_as_in_python():
    rng = np.random.default_rng(0)
    streams = [forge(path.read_bytes(), rng) for path in sorted(STREAMS.glob("*/*.turt")) for _ in range(40)]
    assert assert_same_fate([data for data in streams if ids_fit(data)]) == {"whole", "cut", "damaged"}


def test_errors_name_their_cause_and_stay():
    header, _ = blocks_of(data := codec.encode(blobs(0), colors=4))
    huge = container.sealed([container.header_block(replace(header, width=20000, height=20000, band_height=20000))])
    causes = {b"": "cut short", b"\x89PNG": "not a .turt", b"TURT\x07": "version 7", huge: "maxPixels"}
    causes |= {data + b"x": "follow", data[:-1] + bytes([data[-1] ^ 1]): "checksum"}
    body = """return streams.map((bytes) => {
        const decoder = new Decoder();
        try { decoder.feed(bytes); } catch {}
        try { decoder.close(); } catch (error) { return error.message; }
    });"""
    for message, cause in zip(evaluate(body, *causes), causes.values(), strict=True):
        assert cause in message


def test_decode_gives_rgba():
    grey, clear, deep = blobs(0, (4, 5), 1), blobs(1, (4, 5), 2), blobs(2, (4, 5), 4, np.uint16)
    scan = np.array([[-1000, 0, 4000]], np.int16)
    streams = [codec.encode(image, lossless=True) for image in (grey, clear, deep, scan)]
    body = "return streams.map((bytes) => decode(bytes)).map((made) => ({ ...made, rgba: [...made.rgba] }));"
    *got, cut = evaluate(body, *streams, streams[0][:-1])
    expected = [np.dstack([grey] * 3 + [grey * 0 + 255]), clear[..., [0, 0, 0, 1]], np.rint(deep / 257)]
    expected.append([[0, 0, 0, 255], [51, 51, 51, 255], [255] * 4])
    assert [each["rgba"] for each in got] == [np.ravel(each).tolist() for each in expected]
    assert [got[0][key] for key in ("width", "height", "colors", "truncated")] == [5, 4, len(np.unique(grey)), False]
    assert cut["truncated"] and cut["colors"] < got[0]["colors"]


def test_metadata_is_read():
    body = "const decoder = new Decoder(); decoder.feed(streams[0]); return decoder.metadata();"
    scan = Scan(blobs(0), "YXC", (0.5, 2.0), "\u00b5m", inverted=True, profile=np.random.default_rng(0).bytes(300_000))
    assert evaluate(body, codec.encode(scan, colors=2)) == {"spacing": [0.5, 2], "unit": "\u00b5m", "inverted": True}


def test_broken_metadata_is_refused_when_asked_for():
    header, _ = blocks_of(codec.encode(blobs(0), colors=1))
    data = container.sealed([container.header_block(replace(header, has_metadata=True)), b"\x03abc"])
    body = "const decoder = new Decoder(); decoder.feed(streams[0]); return decoder.metadata().catch(() => 'refused');"
    assert in_python(data)[0] == "damaged" and evaluate(body, data) == "refused"


def test_decoders_can_take_turns():
    images = [blobs(seed, (260, 260), 1, noise=0.3) for seed in range(2)]
    body = """
        const decoders = streams.map(() => new Decoder()), steps = decoders.map((each, i) => each.steps(streams[i]));
        while (steps.filter((each) => !each.next().done).length);
        return decoders.map((each) => [...each.stage.channel(0)]);"""
    assert evaluate(body, *map(codec.encode, images)) == [image.ravel().tolist() for image in images]
