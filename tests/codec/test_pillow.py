import io

import numpy as np
import pytest
from PIL import Image, ImageFile, TiffImagePlugin

import codec
import codec.pillow
from imgclust import Scan
from tests.codec.pictures import blobs, label_map


def saved(image, **options):
    image.save(file := io.BytesIO(), "TURT", **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize(
    ("channels", "dtype", "mode"),
    [(1, "u1", "L"), (2, "u1", "LA"), (3, "u1", "RGB"), (4, "u1", "RGBA"), (1, "u2", "I;16"), (1, "i2", "I")],
)
def test_round_trip_by_extension(channels, dtype, mode, tmp_path):
    pixels = blobs(0, channels=channels, dtype=dtype)
    Image.fromarray(pixels).save(tmp_path / "a.turt", lossless=True)
    with Image.open(tmp_path / "a.turt") as image:
        assert (image.format, image.mode, image.size, image.info["exact"]) == ("TURT", mode, (61, 40), True)
        assert np.array_equal(image, pixels)


@pytest.mark.parametrize("options", [{}, {"colors": 7}, {"psnr": 25}, {"max_bytes": 300, "simplify": 2}])
def test_save_takes_the_encoders_options_and_not_those_in_info(options):
    image = Image.fromarray(blobs(1))
    image.info["colors"] = 2
    assert saved(image, **options) == codec.encode(blobs(1), **options)


def test_palette_and_bilevel_images_keep_their_look():
    image = Image.fromarray(blobs(2)).quantize(9)
    image.info["transparency"] = 3
    assert np.array_equal(opened(saved(image)), image.convert("RGBA"))
    image = Image.fromarray(blobs(2)).convert("1")
    assert np.array_equal(opened(saved(image)), image.convert("L"))


def test_profile_and_dpi_are_known_on_opening_and_survive_another_save():
    data = saved(Image.fromarray(blobs(3)), icc_profile=b"profile", dpi=(300, 150))
    for image in opened(data), opened(saved(opened(data))):
        assert image.info["icc_profile"] == b"profile" and image.info["dpi"] == pytest.approx((300, 150))
    assert not {"icc_profile", "dpi"} & set(opened(saved(opened(data), strip=True)).info)


@pytest.mark.parametrize(("channels", "dtype"), [(3, "u1"), (2, "u1"), (1, "u1"), (1, "u2"), (1, "i2")])
def test_a_parser_shows_each_stage_as_it_arrives(channels, dtype):
    data = saved(Image.fromarray(blobs(4, channels=channels, dtype=dtype)), colors=12, icc_profile=b"profile")
    parser, start = ImageFile.Parser(), 0
    for stage in codec.stages(data):
        parser.feed(data[start : stage.nbytes])
        start = stage.nbytes
        last = max(each.colors for each in codec.stages(data) if each.nbytes == start)
        assert np.array_equal(parser.image, codec.decode(data, last))
    assert parser.close().info["icc_profile"] == b"profile"


@pytest.mark.parametrize("size", [1, 10**6])
def test_a_parser_takes_pieces_of_any_size(size):
    data, parser = codec.encode(blobs(5), colors=5), ImageFile.Parser()
    for start in range(0, len(data), size):
        parser.feed(data[start : start + size])
    assert np.array_equal(parser.close(), codec.decode(data))


def test_a_prefix_opens_at_its_last_whole_stage():
    data = codec.encode(blobs(6), colors=9)
    image = opened(data[:-1])
    with pytest.warns(codec.TruncatedWarning):
        image.load()
    assert image.info["colors"] < 9 and np.array_equal(image, codec.decode(data, image.info["colors"]))


def test_what_pillow_cannot_hold_or_is_damaged_raises():
    data = codec.encode(blobs(7), colors=9)
    with pytest.raises(OSError, match="damaged"):
        opened(data[:-1] + bytes([data[-1] ^ 1])).load()
    with pytest.raises(OSError, match="16-bit"):
        opened(codec.encode(blobs(7, dtype=np.uint16), colors=2))
    with pytest.raises(OSError, match="CMYK"):
        saved(Image.new("CMYK", (2, 2)))
    with pytest.raises(OSError, match="70000"):
        saved(Image.new("I", (2, 2), 70000))


def test_a_resolution_of_nought_over_nought_is_none():
    empty = TiffImagePlugin.IFDRational(0, 0)
    image = opened(saved(Image.fromarray(blobs(0)), dpi=(empty, empty)))
    assert "dpi" not in image.info and np.array_equal(image, blobs(0))


def test_a_late_profile_is_known_on_opening():
    profile = np.random.default_rng(0).bytes(400)
    assert opened(saved(Image.fromarray(blobs(0)), icc_profile=profile)).info["icc_profile"] == profile


def test_inverted_pictures_and_labels_open_but_volumes_do_not():
    grey, labels = blobs(0, channels=1), label_map(0)
    assert np.array_equal(opened(codec.encode(Scan(grey, "YX", inverted=True))), 255 - grey)
    assert np.array_equal(opened(codec.encode(labels[5])), labels[5])
    with pytest.raises(OSError, match="volume"):
        opened(codec.encode(labels))


def test_pillows_size_limit_applies(monkeypatch):
    data = codec.encode(blobs(8), colors=2)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(Image.DecompressionBombError):
        opened(data)
