import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import codec
from codec.cli import decode, encode
from imgclust import Scan, imread, read_scan
from imgclust.io import write_image
from tests.codec.pictures import blobs, label_map, psnr, volume

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ROOT = Path(codec.__file__).parent.parent


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image("a.png", blobs(0))


@pytest.fixture
def stream():
    data = codec.encode(blobs(0), colors=100)
    Path("a.turt").write_bytes(data)
    return data


def run(line):
    name, *arguments = line.split()
    try:
        return {"encode": encode, "decode": decode}[name].main(arguments)
    except SystemExit as stop:
        return stop.code


def pipe_in(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_lossless_round_trip(channels, dtype, capsys):
    write_image("b.png", image := blobs(1, channels=channels, dtype=dtype))
    assert run("encode b.png --lossless") == run("decode b.turt") == run("decode b.turt -o b.TIF") == 0
    for name in ("b.decoded.png", "b.TIF"):
        np.testing.assert_array_equal(imread(name), image, strict=True)
    assert capsys.readouterr().err.count("exact") == 3


def test_the_summary_and_json_tell_the_truth(capsys):
    assert run("encode a.png --json --colors 256") == 0
    out, err = capsys.readouterr()
    facts, data = json.loads(out), Path("a.turt").read_bytes()
    assert (facts["bytes"], facts["colors"], facts["exact"]) == (len(data), 256, False)
    assert facts["psnr"] == pytest.approx(psnr(codec.decode(data), blobs(0)))
    assert f"{len(data):,} bytes, posterised to 256 colours, PSNR {facts['psnr']:.2f} dB" in err


@pytest.mark.parametrize(
    "options",
    [{"colors": 5}, {"psnr": 25}, {"max_bytes": 400}, {"colors": 9, "simplify": 0}, {"colors": 9, "simplify": 3}],
)
def test_options_reach_the_encoder(options):
    assert run("encode a.png " + " ".join(f"--{k.replace('_', '-')} {v}" for k, v in options.items())) == 0
    assert Path("a.turt").read_bytes() == codec.encode(blobs(0), **options)


@pytest.mark.parametrize("cap", ["--colors", "--max-bytes"])
def test_a_cap_that_stops_short_is_named(cap, capsys):
    assert run(f"encode a.png --psnr 50 {cap} 90") == 0
    assert f"{cap} stopped it short of 50 dB" in capsys.readouterr().err


@pytest.mark.parametrize("options", ["-o b.png", "-o b.tif", "-o b.png --colors 1"])
def test_profile_and_pixel_size_reach_the_decoded_file_unless_stripped(options):
    write_image("a.png", Scan(blobs(0), "YXC", (0.5, 0.25), "mm", rgb=True, profile=PROFILE))
    assert run("encode a.png") == run(f"decode a.turt {options}") == 0
    scan = read_scan(options.split()[1])
    assert (scan.profile, scan.spacing, scan.unit) == (PROFILE, pytest.approx((0.5, 0.25)), "mm")
    assert run("encode a.png --strip -f") == run(f"decode a.turt {options} -f") == 0
    scan = read_scan(options.split()[1])
    assert scan.profile is scan.spacing is None


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32])
def test_signed_ct_comes_back_exactly_as_tiff(dtype, capsys):
    tifffile.imwrite("ct.tif", ct := (blobs(2, channels=1, dtype=np.int16) // 16).astype(dtype))
    assert run("encode ct.tif") == run("decode ct.turt --colors 9999") == 0
    assert ct.min() < 0 and np.array_equal(tifffile.imread("ct.decoded.tif"), ct)
    assert run("decode ct.turt --skip-existing") == 0 and "skipped" in capsys.readouterr().err
    assert run("decode ct.turt -o ct.png") == 1 and "use TIFF" in capsys.readouterr().err
    assert not Path("ct.png").exists()


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        (Scan(np.array([[-1, 40000], [7, 8]], np.int32), "YX"), "from -1 to 40000"),
        (Scan(np.array([[0.5, 1]], np.float32), "YX"), "fractions"),
        (Scan(np.array([[np.inf, 1]], np.float32), "YX"), "fractions or NaN"),
        (Scan(np.zeros((6, 7, 5), np.uint8), "YXC"), "1 to 4 channels"),
    ],
)
def test_what_cannot_be_stored_is_refused_with_the_reason(scan, cause, capsys):
    write_image("b.tif", scan)
    assert run("encode b.tif") == 1
    assert cause in capsys.readouterr().err and not Path("b.turt").exists()


def test_a_batch_goes_on_past_a_bad_file_and_leaves_out_our_outputs(capsys):
    write_image("b.png", blobs(1, channels=1))
    Path("bad.png").write_bytes(b"\x89PNG")
    assert run("encode .") == 1 and "bad.png" in capsys.readouterr().err
    assert run("decode . --stages . --colors 2") == run("decode . -o out --format svg") == 0
    assert sorted(os.listdir("out")) == ["a.decoded.svg", "b.decoded.svg"]
    os.remove("bad.png")
    assert run("encode . -o again") == 0 and sorted(os.listdir("again")) == ["a.turt", "b.turt"]


def test_nothing_is_replaced_without_force_and_an_input_never(stream):
    assert run("encode a.png --colors 2") == run("decode a.turt -o a.png") == 1
    assert Path("a.turt").read_bytes() == stream and np.array_equal(imread("a.png"), blobs(0))
    os.rename("a.turt", "s.png")
    assert run("decode s.png -o s.png -f") == 1 and Path("s.png").read_bytes() == stream


def test_stages_are_all_written_to_64_then_fewer_and_the_last(stream):
    assert run("decode a.turt --stages s") == 0
    counts = [*range(1, 65), 76, 91, 100]
    assert sorted(os.listdir("s")) == [f"a.{count:03}.decoded.png" for count in counts]
    for count in (1, 7, 91, 100):
        assert np.array_equal(imread(f"s/a.{count:03}.decoded.png"), codec.decode(stream, count))


def test_a_prefix_decodes_to_its_last_whole_stage_and_says_so(stream, capsys):
    stage = list(codec.stages(stream))[20]
    Path("a.turt").write_bytes(stream[: stage.nbytes + 1])
    assert run("decode a.turt") == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "of 100 colours (the stream is cut short)" in line
    with pytest.warns(codec.TruncatedWarning):
        assert np.array_equal(imread("a.decoded.png"), codec.decode(stream[: stage.nbytes]))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:7], "before its first stage"),
        (lambda data: b"GIF89a" + data, "not a .turt"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "damaged"),
        (lambda data: data + b"x", "after its end"),
    ],
)
def test_a_bad_stream_gets_one_line_and_leaves_nothing(stream, spoil, cause, capsys):
    Path("a.turt").write_bytes(spoil(stream))
    assert run("decode a.turt --stages .") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "a.turt" in line and cause in line and sorted(os.listdir()) == ["a.png", "a.turt"]


def test_a_cut_stream_is_reported_even_when_quiet(stream, capsys):
    assert run("decode a.turt -q") == 0 and not capsys.readouterr().err
    Path("a.turt").write_bytes(stream[:300])
    assert run("decode a.turt -q -f") == 0 and "cut short" in capsys.readouterr().err


@pytest.mark.parametrize("options", ["", "--psnr 40"])
def test_a_stream_is_cut_to_a_complete_one_that_keeps_its_profile(options, capsys):
    write_image("a.png", Scan(blobs(0), "YXC", rgb=True, profile=PROFILE))
    assert run(f"encode a.png {options}") == run("decode a.turt --colors 5 -o cut.turt") == run("decode cut.turt") == 0
    scan = read_scan("cut.decoded.png")
    assert np.array_equal(scan.pixels, codec.decode(Path("a.turt").read_bytes(), 5)) and scan.profile == PROFILE
    assert "cut short" not in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero_shows_so_in_png_and_keeps_its_values_in_tiff(dtype):
    tifffile.imwrite("b.tif", grey := blobs(1, channels=1, dtype=dtype), photometric="miniswhite")
    assert run("encode b.tif") == run("decode b.turt") == run("decode b.turt -o c.tif") == 0
    assert np.array_equal(imread("b.decoded.png"), np.iinfo(dtype).max - grey)
    assert read_scan("c.tif").inverted and np.array_equal(imread("c.tif"), grey)


def test_four_measurements_come_back_as_such():
    write_image("b.tif", Scan(blobs(0, channels=4, dtype=np.uint16), "YXC"))
    assert run("encode b.tif") == run("decode b.turt") == 0
    scan = read_scan("b.decoded.tif")
    assert not (scan.alpha or scan.rgb) and np.array_equal(scan.pixels, imread("b.tif"))


@pytest.mark.parametrize(
    ("name", "pixels"),
    [("ct", volume(0, dtype=np.int16)), ("mr", volume(0).astype(np.float32)), ("ct.labels", label_map(0) << 20)],
    ids=["ct", "floats", "labels"],
)
def test_nifti_comes_back_on_the_same_voxels(name, pixels, capsys):
    affine = np.array([[0, -0.75, 0, 30], [0.5, 0, 0, -20], [0, 0, 2.5, 7], [0, 0, 0, 1]])
    nibabel.Nifti1Image(pixels.T, affine).to_filename(f"{name}.nii.gz")
    assert run(f"encode {name}.nii.gz") == run(f"decode {name}.turt --stages s") == 0
    assert ("labels, exact" in capsys.readouterr().err) == ("labels" in name)
    back = nibabel.load(f"{name}.decoded.nii.gz")
    np.testing.assert_array_equal(np.asarray(back.dataobj).T, pixels, strict=True)
    assert np.array_equal(back.affine, affine) and back.header["sform_code"] == 2
    assert nibabel.load(f"s/{name}.002.decoded.nii.gz").shape == back.shape
    assert run(f"decode {name}.turt --slices 4:6 -o part.nii.gz") == 0
    assert np.array_equal(nibabel.load("part.nii.gz").affine, back.slicer[..., 4:6].affine)
    assert np.array_equal(imread("part.nii.gz"), pixels[4:6])


def test_a_stack_comes_back_as_tiff_and_one_slice_as_a_picture(capsys):
    write_image("b.tif", Scan(pixels := volume(1), "ZYX", (2.0, 0.5, 0.5), "um"))
    assert run("encode b.tif") == run("decode b.turt") == run("decode b.turt --info") == 0
    assert "27 x 20 x 12 grey uint8, voxel 0.5 x 0.5 x 2 um" in capsys.readouterr().out
    scan = read_scan("b.decoded.tif")
    assert np.array_equal(scan.pixels, pixels) and (scan.spacing, scan.unit) == ((2.0, 0.5, 0.5), "um")
    for format in "png", "gif", "svg":
        assert run(f"decode b.turt -o c.{format}") == 1 and "--slices" in capsys.readouterr().err
        assert run(f"decode b.turt -o c.{format} --slices 7") == 0
    assert np.array_equal(imread("c.png"), pixels[7])


def test_a_palettes_indices_are_the_labels():
    image = Image.fromarray(labels := label_map(0, (40, 61)).astype(np.uint8))
    image.putpalette(np.random.default_rng(0).bytes(768))
    image.save("b.png")
    assert run("encode b.png --categorical") == run("decode b.turt") == 0
    np.testing.assert_array_equal(imread("b.decoded.png"), labels, strict=True)


def test_max_pixels(stream, capsys):
    assert run("decode a.turt --max-pixels 100") == run("encode a.png -f --max-pixels 100") == 1
    assert capsys.readouterr().err.count("--max-pixels") == 2


def test_info_lists_the_stages_and_writes_nothing(stream, capsys):
    assert run("decode a.turt --info") == 0
    lines = capsys.readouterr().out.splitlines()
    assert "61 x 40 RGB uint8, 100 colours" in lines[0] and lines[-1].split() == ["100", str(len(stream))]
    assert run("decode a.turt --info --json") == 0
    assert json.loads(capsys.readouterr().out)["stages"][-1] == {"colors": 100, "bytes": len(stream)}
    assert sorted(os.listdir()) == ["a.png", "a.turt"]


@pytest.mark.parametrize(
    "line",
    [
        "encode a.png --lossless --psnr 30",
        "encode a.png --colors 0",
        "encode a.png --simplify nan",
        "encode a.png -o b.png",
        "encode a.png -",
        "encode a.png --categorical --colors 3",
        "decode a.turt --slices 1:2:3",
        "decode a.turt --slices 1 -o b.turt",
        "decode a.turt -o a.jpg",
        "decode a.turt -o b.png --format svg",
        "decode a.turt --info -o b.png",
        "decode a.turt -o - --json",
    ],
)
def test_usage_errors(line):
    assert run(line) == 2


def test_standard_input_and_output(monkeypatch, capsysbinary):
    pipe_in(monkeypatch, Path("a.png").read_bytes())
    assert run("encode - --lossless") == 0
    pipe_in(monkeypatch, capsysbinary.readouterr().out)
    assert run("decode -") == 0
    assert np.array_equal(Image.open(io.BytesIO(capsysbinary.readouterr().out)), blobs(0))
    pipe_in(monkeypatch, b"words")
    assert run("encode -") == 1
    assert capsysbinary.readouterr() == (b"", b"encode: -: not an image in a supported format\n")


def test_a_named_pipe_is_read_once():
    for line, name in (("encode {} -o a.turt --lossless", "a.png"), ("decode {} -o b.png", "a.turt")):
        outlet, inlet = os.pipe()
        os.write(inlet, Path(name).read_bytes())
        os.close(inlet)
        assert run(line.format(f"/dev/fd/{outlet}")) == 0
        os.close(outlet)
    assert np.array_equal(imread("b.png"), blobs(0))


def test_a_terminal_never_gets_bytes(stream, monkeypatch):
    pipe_in(monkeypatch, stream)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("decode a.turt -o -") == 2
    assert run("decode -") == 0 and np.array_equal(imread("stdin.decoded.png"), codec.decode(stream))


def test_stages_appear_while_a_pipe_is_still_open(stream):
    code = "import sys; from codec.cli.decode import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "-", "--stages", "s", "-o", "last.png"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, bufsize=0, env=os.environ | {"PYTHONPATH": str(ROOT)}
    ) as child:
        cut = list(codec.stages(stream))[4].nbytes
        child.stdin.write(stream[:cut])
        deadline = time.monotonic() + 300
        while not Path("s/stdin.005.decoded.png").exists():
            assert child.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        assert not Path("last.png").exists()
        child.stdin.write(stream[cut:])
    assert child.returncode == 0 and np.array_equal(imread("last.png"), codec.decode(stream))


@pytest.mark.parametrize("colors", [1, 3])
def test_a_pipes_first_stage_waits_for_the_metadata(colors, monkeypatch):
    pipe_in(monkeypatch, data := codec.encode(Scan(blobs(0, channels=1) // 4, "YX", inverted=True), colors=colors))
    assert run("decode - --stages s -o last.png") == 0
    assert np.array_equal(imread("s/stdin.001.decoded.png"), 255 - codec.decode(data, 1))


def test_a_gif_says_where_it_stops(capsys):
    assert run("encode a.png --lossless") == run("decode a.turt -o a.gif") == run("decode a.turt -o a.apng") == 0
    assert capsys.readouterr().err.count("a GIF holds 256 colours") == 1
    assert Image.open("a.gif").n_frames < Image.open("a.apng").n_frames


@pytest.mark.parametrize("name", ["encode", "decode"])
def test_help_loads_nothing_heavy(name):
    code = f"import sys; sys.modules['numpy'] = None; from codec.cli.{name} import main; main(['--help'])"
    assert (
        b"examples:" in subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True).stdout
    )
