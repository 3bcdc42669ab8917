"""<turt-image> in Chromium, against a loopback server that sends bytes only when the test says so."""

import io
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue

import numpy as np
import pytest
from PIL import Image

import codec
from imgclust import Scan
from tests.codec.pictures import blobs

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


@pytest.fixture
def send(page):
    """Opens the page. Each call then sends the next bytes of its stream, and None ends the download."""
    pieces = Queue()
    files = {"/": ("text/html", PAGE), "/turt.js": ("text/javascript", MODULE)}
    files["/other.turt"] = ("application/octet-stream", codec.encode(OTHER))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in (*files, "/slow.turt"):
                return self.send_error(404)
            kind, whole = files.get(self.path, ("application/octet-stream", None))
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            with suppress(ConnectionError):
                for piece in [whole] if whole else iter(pieces.get, None):
                    self.wfile.write(piece)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        yield pieces.put
        pieces.put(None)
        server.shutdown()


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
    page.evaluate("([src, limit]) => { image.setAttribute('max-pixels', limit); image.src = src }", [source, limit])
    name, colors, message = ending(page)
    assert (name, colors) == ("error", None) and cause in message


def test_an_inverted_scan_shows_low_values_bright(page, send):
    send(codec.encode(Scan(np.array([[100, 300, 1100]], np.uint16), "YX", inverted=True)))
    send(None)
    assert ending(page)[0] == "load"
    assert on_screen(page, (1, 3))[0, :, 0].tolist() == [255, 204, 0]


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
