import colorsys
import io

import numpy as np
import pytest
import resvg_py
from PIL import Image, ImageCms, ImageSequence

import codec
from codec.export import svg
from codec.export.animation import write_apng, write_gif
from codec.export.screen import is_shown
from imgclust import Scan
from imgclust.display import display_window
from tests.codec.pictures import SHAPES, blobs, label_map
from tests.codec.web.profiles import GREY_PROFILE, RGB_PROFILE


def stages_of(image, **options):
    return list(codec.stages(codec.encode(image, **options)))


def rgba(image):
    return np.array(Image.fromarray(image).convert("RGBA"))


def svg_text(stage):
    svg.write_svg(file := io.BytesIO(), stage)
    return file.getvalue().decode()


def render(text, **options):
    return np.array(Image.open(io.BytesIO(resvg_py.svg_to_bytes(text, skip_system_fonts=True, **options))))


def frames(write, stages):
    write(file := io.BytesIO(), stages)
    return [np.array(frame.convert("RGBA")) for frame in ImageSequence.Iterator(Image.open(file))]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("channels", [1, 3])
def test_an_svg_renders_to_exactly_its_stage(shape, channels):
    stages = stages_of(blobs(0, shape, channels), lossless=True)
    for stage in stages[:3] + stages[20:21] + stages[-1:]:
        assert np.array_equal(render(svg_text(stage)), rgba(stage.image))


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_colours_deeper_than_the_layers_are_exact_too(layers, monkeypatch):
    monkeypatch.setattr(svg, "MAX_LAYERS", layers)
    stage = stages_of(blobs(1), colors=200)[-1]
    assert np.array_equal(render(svg_text(stage)), rgba(stage.image))


def test_no_seams_show_at_an_odd_zoom():
    image = np.repeat(np.array([[0, 200, 210, 220, 230]], np.uint8), 7, axis=1).repeat(7, axis=0)
    text = svg_text(stages_of(image)[-1])
    zoomed = render(text, zoom=3.3)[1:-2, 1:-2]
    assert (zoomed[..., 3] == 255).all() and (zoomed[:, 30:, 0] >= 200).all()


def test_an_svg_keeps_transparency():
    image = blobs(2, channels=4)
    image[:9, :9, 3] = 0
    stage = stages_of(image, colors=30)[-1]
    drawn, wanted = render(svg_text(stage)).astype(float), stage.image.astype(float)
    assert np.array_equal(drawn[..., 3], wanted[..., 3])
    assert np.abs((drawn - wanted)[..., :3] * wanted[..., 3:] / 255).max() <= 1.5  # the renderer premultiplies


def test_deep_and_inverted_scans_are_shown_through_one_window():
    stages = stages_of(Scan(blobs(3, channels=1, dtype=np.int16) // 16, "YX", inverted=True), colors=20)
    window = display_window(stages[-1].image)
    assert np.array_equal(render(svg_text(stages[-1]))[..., 0], 255 - window.apply(stages[-1].image))
    assert np.array_equal(frames(write_gif, stages)[2][..., 0], 255 - window.apply(stages[2].image))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (40, 61)])
def test_each_apng_frame_is_its_stage(channels, shape):
    stages = [
        stage for stage in stages_of(blobs(4, shape, channels), lossless=True) if is_shown(stage.colors) or stage.exact
    ]
    assert np.array_equal(frames(write_apng, stages), [rgba(stage.image) for stage in stages])


@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (40, 61)])
def test_each_gif_frame_is_its_stage_up_to_256_colours(shape):
    stages = [stage for stage in stages_of(blobs(5, shape), lossless=True) if is_shown(stage.colors)]
    wanted = [rgba(stage.image) for stage in stages if stage.colors <= 256]
    assert np.array_equal(frames(write_gif, stages), wanted)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("channels", "profile"), [(3, RGB_PROFILE), (1, GREY_PROFILE)], ids=["rgb", "grey"])
def test_a_colour_profile_is_applied(channels, profile, dtype):
    image = blobs(7, channels=channels, dtype=dtype)
    stages = stages_of(Scan(image, "YXC"[: image.ndim], profile=profile), colors=12)
    plain = Image.fromarray(np.rint(stages[-1].image * (255 / np.iinfo(dtype).max)).astype(np.uint8))
    shown = ImageCms.profileToProfile(plain, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
    assert np.abs(np.array(shown, int) - plain.convert("RGB")).max() > 10
    for drawn in render(svg_text(stages[-1])), frames(write_gif, stages)[-1], frames(write_apng, stages)[-1]:
        assert np.array_equal(drawn, shown.convert("RGBA"))


def test_labels_get_a_hue_each():
    labels = label_map(0)
    stage = stages_of(labels)[-1].slices(slice(5, 6))
    hues = np.array([colorsys.hsv_to_rgb(label * (5**0.5 - 1) / 2 % 1, 0.75, label > 0) for label in range(13)])
    assert np.abs(render(svg_text(stage))[..., :3] - 255 * hues[labels[5]]).max() <= 0.51


def test_gif_pixels_are_clear_or_opaque():
    stages = stages_of(blobs(6, channels=4), colors=12)
    for frame, stage in zip(frames(write_gif, stages), stages, strict=True):
        solid = stage.image[..., 3] >= 128
        assert np.array_equal(frame[..., 3], 255 * solid)
        assert np.array_equal(frame[solid, :3], stage.image[solid, :3])


def test_ever_fewer_stages_are_shown():
    assert [count for count in range(60, 300) if is_shown(count)] == [
        *range(60, 65),
        76,
        91,
        108,
        128,
        152,
        181,
        215,
        256,
    ]
