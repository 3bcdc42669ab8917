"""What the tests of the viewer's command and of its page share."""

from pathlib import Path

import pytest

import codec
from imgclust.io import write_image
from tests.codec.pictures import blobs


@pytest.fixture
def viewer_folder(tmp_path, monkeypatch):
    """The test runs in a folder with `blobs(0)` as a.png, and in 20 colours as a.turt."""
    monkeypatch.chdir(tmp_path)
    write_image("a.png", image := blobs(0))
    Path("a.turt").write_bytes(codec.encode(image, colors=20))
