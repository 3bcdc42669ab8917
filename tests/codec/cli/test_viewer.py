"""The `viewer` command."""

import json
import os
import subprocess
import sys
import webbrowser
from pathlib import Path

import pytest

import codec
from codec.cli import viewer
from imgclust.io import write_image
from tests.codec.pictures import blobs

ROOT = Path(codec.__file__).parent.parent
IMAGE = blobs(0)
pytestmark = pytest.mark.usefixtures("viewer_folder")


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    """The addresses that the command has opened."""
    addresses = []
    monkeypatch.setattr(webbrowser, "open", lambda address: not addresses.append(address))
    return addresses


def run(line):
    try:
        return viewer.main(line.split())
    except SystemExit as stop:
        return stop.code


def test_the_page_is_opened_unless_it_is_named(opened, capsys):
    assert run("a.turt -o page.html") == 0 and opened == []
    assert run("a.turt") == run("a.turt") == 0
    assert opened == [Path("a.viewer.html").resolve().as_uri()] * 2
    assert Path("a.viewer.html").read_bytes() == Path("page.html").read_bytes()
    assert run("a.png --colors 5") == run("a.png -o page.html") == run("a.png -f -o a.png") == 1 and len(opened) == 2
    assert capsys.readouterr().err.count("use --force") == 2
    assert run("a.png --colors 5 --force --json") == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["colors"] == 5 and "also holds the original" in err


@pytest.mark.parametrize("name", ["bad.turt", "bad.png"])
@pytest.mark.parametrize("content", [None, b"", b"TURT\1", b"some text", "flipped"])
def test_bad_input_gets_one_line_and_leaves_nothing(name, content, opened, capsys):
    if content == "flipped":
        content = Path("a.turt").read_bytes()[:-9] + bytes(9)
    if content is not None:
        Path(name).write_bytes(content)
    before = set(os.listdir())
    assert run(name) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "compiling" not in line)
    assert name in line and "unexpected" not in line
    assert set(os.listdir()) == before and opened == []


def test_only_a_photo_gets_a_limit_unasked(capsys):
    write_image("grey.png", IMAGE[..., 0])
    for line in ("a.png", "a.png --lossless", "grey.png"):
        assert run(f"{line} --json -f -o page.html") == 0
    photo, *others = map(json.loads, capsys.readouterr().out.splitlines())
    assert photo["colors"] == 256 and [each["exact"] for each in others] == [True, True]


def test_options_that_do_not_fit(capsys):
    write_image("small.png", IMAGE[1:])
    assert run("a.turt --colors 3") == run("a.png --original a.png") == run("a.png --lossless --psnr 30") == 2
    assert run("a.turt --original small.png") == run("a.turt --original a.png -f -o a.png") == 1
    assert "(39, 61, 3)" in capsys.readouterr().err and not Path("a.viewer.html").exists()


def test_the_script_reads_a_pipe():
    command = [sys.executable, ROOT / "scripts" / "viewer.py", "-", "-o", "-"]
    page = subprocess.check_output(command, input=Path("a.turt").read_bytes())
    assert page.startswith(b"<!doctype html>") and b'"name": "stdin"' in page
