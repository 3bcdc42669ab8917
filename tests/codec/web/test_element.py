"""<turt-image> in a browser, against a loopback server that sends bytes only when the test says so."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import codec
from imgclust import Scan
from imgclust.display import display_window
from tests.codec.pictures import blobs
from tests.codec.web.profiles import GREY_PROFILE, RGB_PROFILE

PAGE = b"""<!doctype html><body style="margin:0;font-size:0">
<turt-image src="slow.turt" alt="Waves"></turt-image>
<script>
  const image = document.querySelector("turt-image"), events = [];
  for (const name of ["stage", "load", "error"])
    image.addEventListener(name, ({ detail }) => events.push([name, detail.stage?.colors, detail.error?.message]));
</script>
<script type="module" src="turt.js"></script>"""
MODULE = (Path(codec.__file__).parent / "web" / "turt.js").read_bytes()
OTHER = blobs(5, (30, 20), 1)
KINDS = {"": "text/html", ".js": "text/javascript"}


@pytest.fixture
def site():
    """Serves `files`, and slow.turt as its `pieces` come, up to a None. It lists what was `asked` for."""
    files = {"/": PAGE, "/turt.js": MODULE, "/other.turt": codec.encode(OTHER), "/other.png": png(OTHER)}
    site = SimpleNamespace(files=files, pieces=Queue(), asked=[], dropped=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(path := self.path.partition("?")[0])
            if path not in (*files, "/slow.turt"):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", KINDS.get(Path(path).suffix, "application/octet-stream"))
            self.end_headers()
            try:
                for piece in [files[path]] if path in files else iter(site.pieces.get, None):
                    self.wfile.write(piece)
            except ConnectionError:
                site.dropped.set()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        site.address = f"http://127.0.0.1:{server.server_port}/"
        yield site
        site.pieces.put(None)
        server.shutdown()


@pytest.fixture
def send(page, site):
    """Opens the page. Each call then sends the next bytes of its stream, and None ends the download."""
    page.goto(site.address)
    return site.pieces.put


@pytest.fixture
def show(page, site):
    """Opens a page with this body, and waits for its pictures that are not lazy."""

    def show(body, head=""):
        site.files["/"] = f'<!doctype html>{head}<script type="module" src="turt.js"></script>{body}'.encode()
        page.goto(site.address)
        while not page.evaluate("[...document.querySelectorAll('turt-image:not([loading])')].every((e) => e.complete)"):
            page.wait_for_timeout(20)

    return show


def png(image, **options):
    Image.fromarray(image).save(file := io.BytesIO(), "png", **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def data():
    return codec.encode(blobs(0, (120, 160)), colors=24)


def on_screen(page, shape):
    clip = {"x": 0, "y": 0, "height": shape[0], "width": shape[1]}
    return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB"))


def ending(page):
    return page.wait_for_function("events.find(([name]) => name !== 'stage')").json_value()


def test_stages_are_on_screen_before_the_last_byte_is_sent(page, send, data):
    whole = list({stage.nbytes: stage for stage in codec.stages(data)}.values())
    sent = 0
    for stage in (*whole[:3], whole[-2]):
        send(data[sent : (sent := stage.nbytes)])
        page.wait_for_function("(colors) => events.at(-1)?.[1] === colors", arg=stage.colors)
        assert np.array_equal(on_screen(page, (120, 160)), stage.image)
    assert sent < len(data) and page.evaluate("events.every(([name]) => name === 'stage')")
    send(data[sent:])
    send(None)
    assert ending(page) == ["load", 24, None]
    assert np.array_equal(on_screen(page, (120, 160)), whole[-1].image)
    assert page.get_by_role("img", name="Waves").bounding_box() == {"x": 0, "y": 0, "width": 160, "height": 120}
    page.evaluate("image.style.width = '80px'")
    assert page.locator("turt-image").bounding_box()["height"] == 60


@pytest.mark.parametrize("cause", ["cut short", "checksum"])
def test_a_bad_download_keeps_the_last_good_stage(page, send, data, cause):
    good = [stage for stage in codec.stages(data) if stage.nbytes < len(data)][-1]
    send(data[:-1] + (bytes([data[-1] ^ 1]) if cause == "checksum" else b""))
    send(None)
    name, colors, message = ending(page)
    assert (name, colors) == ("error", good.colors) and cause in message
    assert np.array_equal(on_screen(page, (120, 160)), good.image)


def test_a_new_source_replaces_the_download(page, send, data):
    send(data[:-1])
    page.wait_for_function("events.length")
    page.evaluate("image.src = 'other.turt'")
    send(data[-1:])
    assert ending(page) == ["load", len(np.unique(OTHER)), None]
    assert np.array_equal(on_screen(page, OTHER.shape)[..., 0], OTHER)


@pytest.mark.parametrize(
    ("source", "limit", "cause"), [("missing.turt", "", "404"), ("other.turt", "599", "maxPixels")]
)
def test_a_refusal_fires_an_error(page, send, source, limit, cause):
    page.evaluate("([src, limit]) => { image.src = src; image.setAttribute('max-pixels', limit) }", [source, limit])
    name, colors, message = ending(page)
    assert (name, colors) == ("error", None) and cause in message


@pytest.mark.parametrize("inverted", [False, True])
def test_a_deep_scan_goes_through_its_display_curve(page, send, inverted):
    rng = np.random.default_rng(0)
    scan = np.rint(np.choose(blobs(0, (60, 80), 1) // 64, [-1000, 25, 40, 2500]) + rng.normal(0, 3, (60, 80)))
    send(codec.encode(Scan(scan := scan.astype(np.int16), "YX", inverted=inverted)))
    send(None)
    assert ending(page)[0] == "load"
    expected = display_window(scan).apply(scan).astype(int)
    assert np.abs(on_screen(page, scan.shape)[..., 0] - (255 - expected if inverted else expected)).max() <= 1


@pytest.mark.parametrize(
    ("channels", "profile"), [(3, RGB_PROFILE), (4, RGB_PROFILE), (1, GREY_PROFILE)], ids=["RGB", "RGBA", "grey"]
)
def test_a_profile_shows_as_in_an_img(page, site, show, channels, profile):
    image = blobs(0, (30, 40), channels)
    site.files["/a.turt"] = codec.encode(Scan(image, "YXC"[: image.ndim], rgb=image.ndim > 2, profile=profile))
    site.files |= {"/a.png": png(image, icc_profile=profile), "/plain.png": png(image)}
    show('<body style="margin:0"><turt-image src="a.turt"></turt-image><img src="a.png"><img src="plain.png">')
    ours, theirs, plain = np.split(on_screen(page, (30, 120)).astype(int), 3, axis=1)
    rounding = 8 if channels == 4 else 2  # browsers round when they premultiply, before or after the profile
    assert np.abs(ours - theirs).max() <= rounding and np.abs(ours - plain).max() > 20


def test_a_volume_shows_the_slice_that_is_asked_for(page, site, send):
    volume = np.stack([blobs(z, (20, 30), 1) for z in range(5)])
    send(codec.encode(volume))
    send(None)
    assert ending(page)[0] == "load" and np.array_equal(on_screen(page, (20, 30))[..., 0], volume[2])
    page.evaluate("() => { events.length = 0; image.slice = 4 }")
    page.wait_for_function("events.length")
    assert np.array_equal(on_screen(page, (20, 30))[..., 0], volume[4]) and site.asked.count("/slow.turt") == 1


LAYOUTS = [  # the picture's attributes, its style, and its parent's style
    ("", "", "width:10px"),
    ("", "width:60px;height:60px", ""),
    ("", "height:15px", ""),
    ("", "max-height:15px", ""),
    ("", "max-width:100%", "width:10px"),
    ("", "min-width:40px", ""),
    ("", "height:100%", "height:60px"),
    ("", "display:block;margin:auto", ""),
    ("", "width:50px;padding:3px;border:2px solid;box-sizing:border-box", ""),
    ("", "", "display:flex;height:60px"),
    ("", "width:100%", "display:grid;grid-template-columns:1fr 1fr;width:20px"),
    ("width=40", "", ""),
    ("height=60", "", ""),
    ("width=50%", "", ""),
    ("width=40 height=40", "", ""),
    ("width=600 height=900", "max-width:100%;height:auto", ""),
    ("hidden", "", ""),
]
BOTH = (("img", "other.png"), ("turt-image", "other.turt"))
BOXES = "(all) => all.map((e) => [e.offsetLeft, e.offsetWidth, e.offsetHeight, e.parentNode.offsetHeight])"


def test_it_is_laid_out_as_an_img(page, show):
    box = '<div style="width:200px;{2}"><{tag} {0} style="{1}" src="{src}"></{tag}></div>'
    show("".join(box.format(*layout, tag=tag, src=src) for layout in LAYOUTS for tag, src in BOTH))
    ours, theirs = (dict(zip(LAYOUTS, page.locator(tag).evaluate_all(BOXES), strict=True)) for tag, _ in BOTH[::-1])
    assert ours == theirs


@pytest.mark.parametrize("fit", ["cover", "contain"])
def test_it_is_fitted_and_rounded_as_an_img(page, show, fit):
    style = (
        f"width:120px;height:120px;object-fit:{fit};object-position:0 0;border-radius:40px;image-rendering:pixelated"
    )
    show('<body style="margin:0">' + "".join(f'<{tag} style="{style}" src="{src}"></{tag}>' for tag, src in BOTH))
    theirs, ours = np.split(on_screen(page, (120, 240)).astype(int), 2, axis=1)
    assert (np.abs(ours - theirs) > 2).mean() < 0.02 and ours[0, 0].min() == 255 > ours[0, 50].max()


def test_a_strict_content_policy_changes_nothing(page, show):
    policy = """<meta http-equiv="Content-Security-Policy" content="default-src 'self'">"""
    show('<turt-image src="other.turt" width="40"></turt-image>', policy)
    assert page.evaluate("document.querySelector('turt-image').shadowRoot.firstChild.clientHeight") == 60


def test_lazy_pictures_keep_their_room_and_wait(page, site, show):
    show(
        "".join(
            f'<p><turt-image src="other.turt?{i}" loading="lazy" width="200" height="300"></turt-image>'
            for i in range(40)
        )
    )
    loaded = "[...document.querySelectorAll('turt-image')].map((e) => e.complete)"
    page.wait_for_function(f"{loaded}.slice(0, 3).every(Boolean)")
    assert site.asked.count("/other.turt") <= 6 and page.evaluate("document.body.clientHeight") > 40 * 300
    page.evaluate("() => { scrollTo(0, 1e6); document.querySelectorAll('turt-image')[15].loading = 'eager' }")
    page.wait_for_function(f"{loaded}[39] && {loaded}[15]")
    assert not page.evaluate(loaded)[20]


def test_a_removed_picture_stops_downloading_and_a_moved_one_does_not(page, site, send, data):
    send(data[:100])
    page.wait_for_function("events.length")
    page.evaluate("document.body.append(image)")
    assert page.evaluate("[image.complete, image.naturalWidth, image.naturalHeight, image.alt]") == [
        False,
        160,
        120,
        "Waves",
    ]
    page.evaluate("image.remove()")
    for at in range(100, 700):
        send(data[at : at + 1])
        if site.dropped.wait(0.1):
            break
    assert site.dropped.is_set() and site.asked.count("/slow.turt") == 1
    site.files["/slow.turt"] = data
    page.evaluate("document.body.append(image)")
    assert ending(page) == ["load", 24, None] and page.evaluate("image.complete")


def test_a_missing_picture_gives_way_to_its_child_or_its_alt_text(page, show):
    child = '<img src="other.png" id="{}"></turt-image>'
    show(
        '<turt-image src="no.turt" alt="<b>Waves"> </turt-image>'
        f'<turt-image src="no.turt" alt="Hills">{child.format("shown")}'
        f'<turt-image src="other.turt">{child.format("spare")}'
    )
    assert page.get_by_text("<b>Waves").is_visible() and not page.get_by_text("Hills").count()
    assert page.is_visible("#shown") and not page.is_visible("#spare")
    assert page.locator("turt-image").evaluate_all("(all) => all.map((e) => e.naturalWidth)") == [0, 0, 20]


def test_the_page_runs_while_one_stage_decodes(page, send):
    data = codec.encode(np.random.default_rng(0).integers(2, size=(1400, 1400), dtype=np.uint8))
    send(data[:-1])
    page.wait_for_function("events.length")
    # The last byte lets the only split start. A blocked page would see one long gap between its timers.
    page.evaluate("() => { window.ticks = []; setInterval(() => events.length < 2 && ticks.push(performance.now())) }")
    page.expose_function("finish", lambda: send(data[-1:]))
    page.evaluate("async () => { await finish(); ticks.length = 0 }")
    send(None)
    assert ending(page)[0] == "load"
    gaps = np.diff(page.evaluate("ticks"))
    assert len(gaps) > 3 and gaps.max() < 0.7 * gaps.sum()
