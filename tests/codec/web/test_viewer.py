"""The viewer's page in a browser."""

import io
from base64 import b64decode
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import resvg_py
from PIL import Image, ImageCms

import codec
from codec.cli import viewer
from codec.encoding import headers
from codec.export.screen import screen_colors
from codec.export.svg import write_svg
from imgclust import Scan
from imgclust.display import display_window
from imgclust.io import write_image
from tests.codec.pictures import blobs, psnr
from tests.codec.web.profiles import RGB_PROFILE

IMAGE = blobs(0)
pytestmark = pytest.mark.usefixtures("viewer_folder")


@pytest.fixture
def stages():
    return list(codec.stages(Path("a.turt").read_bytes()))


def show(page, *arguments):
    assert viewer.main([*arguments, "-q", "-o", "page.html"]) == 0
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("page.html").resolve().as_uri())
    page.wait_for_selector("body[aria-busy=false]")
    assert set(requests) <= {address}  # Firefox does not report the file itself


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def settle(page):
    page.evaluate("async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame) }")
    page.wait_for_selector("body[aria-busy=false]")


def text(page, name):
    return page.locator(f"#{name}").text_content()


def canvas(page, name="picture"):
    address = page.locator(f"#{name}").evaluate("(canvas) => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(b64decode(address.split(",")[1]))))


def corner(page):
    """Where the picture starts in the viewport, and the side of its pixels."""
    left, top = page.locator("#checks").evaluate("(box) => [box.offsetLeft, box.offsetTop]")
    return left, top, int(text(page, "zoom")[:-1]) // 100


def picture(page, shape=IMAGE.shape):
    """What is drawn, having checked that each of its pixels is one solid square."""
    left, top, side = corner(page)
    drawn = canvas(page)[top : top + side * shape[0], left : left + side * shape[1]]
    assert np.array_equal(drawn, drawn[::side, ::side].repeat(side, 0).repeat(side, 1))
    return drawn[::side, ::side]


def test_stepping_through_the_stages(page, stages):
    show(page, "a.turt")
    page.locator("#slider").fill("6")
    for key, colors in (
        ("ArrowRight", 7),
        ("Home", 1),
        ("End", 20),
        ("ArrowLeft", 19),
        ("PageDown", 9),
        ("PageUp", 18),
    ):
        press(page, key)
        stage = stages[colors - 1]
        assert (text(page, "colors"), text(page, "bytes")) == (f"{colors}", f"{stage.nbytes:,}")
        assert np.array_equal(picture(page)[..., :3], stage.image)
    for plot in ("palette", "tree"):
        assert set(map(tuple, stage.palette)) <= set(map(tuple, canvas(page, plot)[..., :3].reshape(-1, 3)))
    assert page.locator("#compare").is_disabled()


def test_play_follows_the_bandwidth(page, stages):
    page.clock.install()
    show(page, "a.turt")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)
    page.select_option("#speed", "2400")
    page.click("#play")
    page.clock.run_for(1000)
    arrived = [max(stage.colors for stage in stages if stage.nbytes <= stages[0].nbytes + n) for n in (280, 300)]
    assert arrived[0] <= int(text(page, "colors")) <= arrived[1] < 20
    while page.input_value("#speed") != "0":
        page.keyboard.press("b")
    page.clock.run_for(8000)
    assert text(page, "colors") == "20" and page.get_attribute("#play", "aria-pressed") == "false"


def test_a_paused_download_goes_on_where_it_was(page):
    Path("b.turt").write_bytes(data := codec.encode(blobs(0, (60, 80), noise=1), colors=2, simplify=0))
    assert len(data) > 330  # so the second stage takes over a second
    page.clock.install()
    show(page, "b.turt")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)
    page.select_option("#speed", "2400")
    for elapsed in (0.4, 0.8):
        page.click("#play")
        page.clock.run_for(400)
        page.click("#play")
        page.clock.run_for(2000)
        assert text(page, "colors") == "1" and float(text(page, "clock")[:-2]) == pytest.approx(elapsed, abs=0.1)


def test_a_step_names_its_split(page, stages):
    show(page, "a.turt")
    press(page, "ArrowLeft")
    before, after = stages[17:19]
    colors = before.palette[after.parents[-1]], after.palette[after.parents[-1]], after.palette[-1]
    assert text(page, "split") == "#{} split into #{} and #{}".format(*(color.tobytes().hex() for color in colors))


def test_on_a_phone(browser, stages):
    page = browser.new_page(viewport={"width": 340, "height": 640}, has_touch=True)
    show(page, "a.turt")
    page.select_option("#speed", "2400")
    settle(page)
    assert page.locator("#slider").bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    (left, top, side), box = corner(page), page.locator("#viewport").bounding_box()
    tap = page.touchscreen.tap if browser.browser_type.name == "chromium" else page.mouse.click  # it cannot tap Firefox
    tap(left + 7.5 * side, box["y"] + top + 30.5 * side)
    settle(page)
    assert text(page, "probe") == f"7, 30   #{stages[-1].image[30, 7].tobytes().hex()}"
    page.close()


def save(page, format):
    page.evaluate("() => { window.saved = null; URL.createObjectURL = (blob) => ((saved = blob), 'data:,') }")
    page.keyboard.press("s")
    page.click(f"#save-{format}")
    page.wait_for_function("() => saved")
    return bytes(page.evaluate("async () => [...new Uint8Array(await saved.arrayBuffer())]"))


def test_saving_writes_a_file(page, stages, downloads):
    show(page, "a.turt")
    press(page, "PageDown")
    before = set(downloads.iterdir())
    page.click("#save")
    page.click("#save-png")
    for _ in range(600):  # Firefox sends no event for a download
        page.wait_for_timeout(100)
        if files := [data for path in set(downloads.iterdir()) - before if b"IEND" in (data := path.read_bytes())]:
            break
    assert np.array_equal(Image.open(io.BytesIO(files[0])), stages[9].image)


@pytest.mark.parametrize("channels", [3, 4])
def test_a_saved_stage_is_that_picture(page, channels, monkeypatch):
    monkeypatch.setattr(headers, "BAND_PIXELS", 900)
    image = blobs(0, channels=channels)
    image[..., 3:] = 255 * (image[..., 3:] > 60)
    Path("b.turt").write_bytes(data := codec.encode(Scan(image, "YXC", (1.0, 2.0), "mm", rgb=True), colors=60))
    stages = list(codec.stages(data))
    inside = [a for a, b in pairwise(stages) if a.nbytes == b.nbytes]  # these end in the middle of a chunk
    show(page, "b.turt")
    for stage in (stages[0], stages[1], inside[0], inside[-1], stages[-1]):
        page.locator("#slider").fill(str(stage.colors))
        (decoder := codec.Decoder()).feed(cut := save(page, "turt"))
        assert decoder.finished and np.array_equal(decoder.stage.image, stage.image)
        assert cut == stage.to_bytes() and decoder.metadata.unit == "mm"
    assert np.array_equal(Image.open(io.BytesIO(save(page, "png"))), stage.image)
    write_svg(file := io.BytesIO(), stage)
    ours, theirs = (
        bytes(resvg_py.svg_to_bytes(svg_string=svg.decode())) for svg in (save(page, "svg"), file.getvalue())
    )
    assert np.array_equal(Image.open(io.BytesIO(ours)), Image.open(io.BytesIO(theirs)))


def test_a_scan_and_its_original_share_the_originals_window(page):
    rng = np.random.default_rng(0)
    scan = np.choose(blobs(0, channels=1) // 64, [-1000, 25, 40, 2500]) + rng.normal(0, 3, (40, 61))
    write_image("ct.tif", scan := scan.astype(np.int16))
    stage = codec.decode(codec.encode(scan, colors=2))
    show(page, "ct.tif", "--colors", "2")
    page.keyboard.press("o")
    page.locator("#wipe").wait_for()
    assert point_at(page, 5, 30) == f"5, 30   stage {stage[30, 5]}"
    assert point_at(page, 50, 30) == f"50, 30   original {scan[30, 50]}"
    press(page, *"[" * 10)
    assert np.abs(picture(page)[..., 0] - display_window(scan).apply(scan).astype(int)).max() <= 1
    page.select_option("#preset", label="Brain")
    settle(page)
    page.focus("#level")
    press(page, "End", "Backspace", "Backspace", "3", "0")
    settle(page)
    settle(page)
    assert np.abs(picture(page)[..., 0] - np.interp(scan, [-10, 70], [0, 255])).max() <= 1
    page.mouse.move(400, 300)
    page.mouse.down(button="right")
    page.mouse.move(280, 300)
    settle(page)
    assert page.input_value("#preset") == "own" and abs(int(page.input_value("#width")) - 40) <= 1


def test_a_profile_is_applied_and_saved(page):
    Path("b.turt").write_bytes(data := codec.encode(Scan(IMAGE, "YXC", profile=RGB_PROFILE), colors=8))
    stage = Image.fromarray(codec.decode(data))
    expected = ImageCms.profileToProfile(stage, io.BytesIO(RGB_PROFILE), ImageCms.createProfile("sRGB"))
    show(page, "b.turt")
    settle(page)
    assert np.abs(picture(page)[..., :3] - np.array(expected, int)).max() <= 3
    saved = Image.open(io.BytesIO(save(page, "png")))
    assert saved.info["icc_profile"] == RGB_PROFILE and np.array_equal(saved, stage)


def test_zoom_and_pan(page, stages):
    show(page, "a.turt")
    press(page, "1", "+", "+", "+", "-")
    assert text(page, "zoom") == "400%" and np.array_equal(picture(page)[..., :3], stages[-1].image)
    press(page, "+", "+", "+")
    before = canvas(page)
    press(page, "Shift+ArrowRight")
    assert np.array_equal(canvas(page)[:, :-80], before[:, 80:])
    page.mouse.move(200, 300)
    page.mouse.down()
    page.mouse.move(280, 300)
    page.mouse.up()
    settle(page)
    assert np.array_equal(canvas(page), before)
    pointed = text(page, "probe")
    page.mouse.wheel(0, -300)
    page.locator("#zoom", has_text="6400%").wait_for()
    assert text(page, "probe") == pointed != ""


def test_a_large_picture_is_averaged_to_fit(page):
    write_image("fine.png", (np.indices((1500, 2000)).sum(0) % 2 * 200).astype(np.uint8))
    show(page, "fine.png")
    page.wait_for_function(
        "() => picture.getContext('2d').getImageData(200, 250, 99, 1).data.every((v, i) => i % 4 || v > 60 && v < 140)"
    )


def test_choosing_a_colour_lights_its_pixels(page, stages):
    show(page, "a.turt")

    def lit():
        return (picture(page)[..., :3] == stages[-1].image).all(-1)

    press(page, "c", "ArrowDown")
    assert np.array_equal(lit(), stages[1].labels == 0)
    press(page, "ArrowRight")
    assert np.array_equal(lit(), stages[1].labels == 1) and f"{lit().sum():,} px" in text(page, "chosen")
    press(page, "Escape")
    assert lit().all()
    box = page.locator("#tree").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + box["height"] - 2)
    settle(page)
    assert np.array_equal(lit(), stages[-1].labels == 0)


def test_the_paths_are_the_stages_own(page, monkeypatch):
    monkeypatch.setattr(headers, "BAND_PIXELS", 500)
    Path("b.turt").write_bytes(data := codec.encode(blobs(1, noise=0.1), colors=5))
    show(page, "b.turt")
    press(page, "Home", "p")
    for stage in list(codec.stages(data))[1:]:
        press(page, "ArrowRight")
        moves = "".join(path[2] for path in stage.paths)
        page.locator("#moves", has_text=f"{len(stage.paths):,} paths, {len(moves):,} moves").wait_for()
        left, top, side = corner(page)
        sides = np.select([stage.labels == stage.parents[-1], stage.labels == stage.colors - 1], [2, 3])
        inked = canvas(page, "trail")[top:, left:, 3] > 0
        assert np.array_equal(inked[side // 2 :: side, side::side][:40, :60], sides[:, 1:] ^ sides[:, :-1] == 1)
        assert np.array_equal(inked[side::side, side // 2 :: side][:39, :61], sides[1:] ^ sides[:-1] == 1)

    page.keyboard.press("t")
    walking = "() => !turtle.hasAttribute('hidden') && moves.textContent.match(/([RDLU]{20}) +([\\d,]+) of/)"
    _, recent, count = page.wait_for_function(walking).json_value()
    assert moves[: int(count.replace(",", ""))].endswith(recent)


@pytest.mark.parametrize("arguments", [["a.turt", "--original", "a.png"], ["a.png", "--lossless"]])
def test_comparing_with_the_original(page, stages, arguments, monkeypatch):
    monkeypatch.setattr("codec.web.viewer.page.PIECE", 100)
    if "--lossless" in arguments:
        stages = list(codec.stages(codec.encode(IMAGE, lossless=True)))
    show(page, *arguments)
    assert text(page, "quality") == ("exact" if stages[-1].exact else f"{psnr(IMAGE, stages[-1].image):.1f} dB")
    for key, colors in (("Home", 1), ("PageUp", 2), ("PageUp", 4), ("PageUp", 8), ("ArrowRight", 9)):
        press(page, key)
        assert text(page, "quality") == f"{psnr(IMAGE, stages[colors - 1].image):.1f} dB"
    press(page, "o")
    page.locator("#wipe").wait_for()
    press(page, *"[" * 10)
    assert np.array_equal(picture(page)[..., :3], IMAGE)
    page.locator("#wipe i").hover(position={"x": 20, "y": 14})
    page.mouse.down()
    page.mouse.move(899, 300)
    settle(page)
    assert np.array_equal(picture(page)[..., :3], stages[8].image)


@pytest.mark.parametrize(
    ("channels", "dtype", "inverted"), [(1, np.int16, True), (3, np.uint16, False), (2, np.uint8, False)]
)
def test_deep_and_clear_pictures_look_as_in_the_exports(page, channels, dtype, inverted):
    image = blobs(2, channels=channels, dtype=dtype) // 16
    if channels == 2:
        image[..., 1] = 255 * (image[..., 1] > 7)
    scan = Scan(image, "YXC"[: image.ndim], alpha=channels in (2, 4), inverted=inverted)
    Path("b.turt").write_bytes(data := codec.encode(scan))
    *_, last = codec.stages(data)
    show(page, "b.turt")
    expected, drawn = screen_colors(last)(last.palette)[last.labels], picture(page)
    assert np.array_equal(drawn[..., 3], expected[..., 3])
    assert np.abs(drawn - expected.astype(int))[expected[..., 3] > 0].max() <= 1


def point_at(page, x, y):
    (left, top, side), box = corner(page), page.locator("#viewport").bounding_box()
    page.mouse.move(left + (x + 0.5) * side, box["y"] + top + (y + 0.5) * side)
    settle(page)
    return text(page, "probe")


def test_a_finish_is_the_last_step(page):
    Path("b.turt").write_bytes(data := codec.encode(IMAGE))
    *_, split, last = codec.stages(data)
    show(page, "b.turt")
    assert last.is_finish and text(page, "colors") == f"{last.colors:,}"
    assert np.array_equal(picture(page)[..., :3], IMAGE) and point_at(page, 7, 30).endswith(
        IMAGE[30, 7].tobytes().hex()
    )
    assert save(page, "turt") == data and np.array_equal(Image.open(io.BytesIO(save(page, "png"))), IMAGE)
    press(page, "ArrowLeft")
    assert np.array_equal(picture(page)[..., :3], split.image) and save(page, "turt") == split.to_bytes()


def test_a_poster_of_cells_has_the_pictures_size(page):
    Path("b.turt").write_bytes(data := codec.encode(blobs(0, (201, 263)), max_bytes=150))
    *_, last = codec.stages(data)
    show(page, "b.turt")
    assert last.header.cell > 1 and np.array_equal(picture(page, last.shape)[..., :3], last.image)
    assert save(page, "turt") == data


@pytest.mark.parametrize("colors", [None, 60])
def test_a_volume_has_a_slice_slider(page, colors, monkeypatch):
    monkeypatch.setattr(headers, "SLAB_PIXELS", 10_000)
    volume = np.stack([np.roll(blobs(0, channels=1, noise=0.05), z, 1) for z in range(16)])
    write_image("original.tif", volume)
    Path("b.turt").write_bytes(data := codec.encode(volume, colors=colors))
    stages = list(codec.stages(data))
    show(page, "b.turt", *["--original", "original.tif"] * bool(colors))
    assert stages[0].header.bands == 2 and np.array_equal(picture(page)[..., 0], stages[-1].image[8])
    page.locator("#slice").fill("2")
    press(page, "ArrowUp", "Home", "PageUp", "PageUp")
    assert np.array_equal(picture(page)[..., 0], stages[3].image[3])
    assert text(page, "quality") == f"{psnr(volume, stages[3].image):.1f} dB"
    assert point_at(page, 7, 30) == f"7, 30, 3   {stages[3].image[3, 30, 7]}"
    page.mouse.wheel(0, 120)
    page.locator("#slice-number", has_text="4 of").wait_for()
    press(page, "p")
    page.locator("#moves", has_text=f"{len(stages[3].slices(slice(4, 5)).paths)} path").wait_for()
    page.keyboard.press("o")
    page.locator("#wipe").wait_for()
    press(page, "p", *"[" * 10)
    assert np.array_equal(picture(page)[..., 0], volume[4])
    inside = next(a for a, b in pairwise(stages) if a.nbytes == b.nbytes) if colors else stages[-2]
    page.locator("#slider").fill(str(inside.colors))
    assert save(page, "turt") == inside.to_bytes()


def test_a_label_map_shows_its_ids(page):
    labels = np.array([0, -7, 2**60 + 1, 5])[blobs(0, channels=1) // 64]
    Path("b.turt").write_bytes(data := codec.encode(labels, categorical=True))
    *_, last = codec.stages(data)
    show(page, "b.turt")
    assert np.array_equal(picture(page), screen_colors(last)(last.palette)[last.labels])
    for label in (-7, 2**60 + 1):
        y, x = np.argwhere(labels == label)[0]
        assert point_at(page, x, y) == f"{x}, {y}   {label}"
        assert f"{(labels == label).sum():,} px" in text(page, "chosen")
    assert text(page, "colors-name") == "Labels" and not page.is_visible("#window")


def test_a_cut_stream_shows_what_there_is(page, stages):
    Path("cut.turt").write_bytes(Path("a.turt").read_bytes()[: stages[0].nbytes + 1])
    show(page, "cut.turt")
    press(page, "ArrowRight", "p", "t", " ", "c", "ArrowDown", "ArrowLeft", "Escape")
    assert "cut short" in page.get_by_role("alert").text_content() and text(page, "colors-note") == "of 20"
    assert np.array_equal(picture(page)[..., :3], stages[0].image)


def test_names_stay_text(page):
    name, unit = "<!--<script>&amp;<img src=x onerror=alert(1)>\"'$&\u00e9.turt", "</script><b>"
    Path(name).write_bytes(codec.encode(Scan(IMAGE, "YXC", (1.0, 1.0), unit), colors=2))
    show(page, name)
    assert text(page, "name") == name and page.title().startswith(name) and text(page, "details").endswith(unit)
    assert page.locator("img, b").count() == 0
