"""The rules that all commands share, on a command that copies its inputs."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from imgclust.cli.batch import Job, Result, run_jobs
from imgclust.cli.command import make_parser, run
from imgclust.cli.inputs import find_files, output_paths

ROOT = Path(__file__).parents[2]


def copy(job, staging, args):
    data = job.source.path.read_bytes()
    with staging.open(job.outputs[0]) as file:
        file.write(data)
    if data == b"full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if data == b"slow":
        time.sleep(600)
    return Result("copied", {"bytes": len(data)})


def body(args):
    sources = find_files(args.inputs, ".txt")
    paths = output_paths(sources, args.output, ".copy", args)
    return run_jobs(copy, [Job(source, (path,)) for source, path in zip(sources, paths, strict=True)], args)


def main(argv=None):
    parser = make_parser("copy", "", "copy a.txt", batch=True)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("-o", "--output")
    return run(parser, body, argv)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("a")


def test_nothing_is_replaced_without_force(capsys):
    Path("a.copy").write_text("mine")
    assert main(["a.txt"]) == 1
    assert capsys.readouterr().err == "copy: a.txt: a.copy exists; use --force to replace it\n"
    assert Path("a.copy").read_text() == "mine"
    assert main(["a.txt", "-f", "-q"]) == 0
    assert capsys.readouterr().err == ""
    assert Path("a.copy").read_text() == "a"


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_replaced(link, capsys):
    if link:
        link("a.txt", "other.txt")
    assert main(["a.txt", "-f", "-o", "other.txt" if link else "a.txt"]) == 1
    assert "is an input" in capsys.readouterr().err


def test_colliding_outputs_stop_everything(capsys):
    Path("sub").mkdir()
    Path("sub/a.txt").write_text("b")
    assert main(["a.txt", "sub", "-o", "out", "-f"]) == 1
    assert "would both write" in capsys.readouterr().err
    assert not Path("out").exists()


def test_failures_leave_nothing_and_stop_nothing(capsys):
    Path("b.txt").write_text("full")
    assert main(["missing\n.txt", ".", "-o", "out", "--json"]) == 1
    out, err = capsys.readouterr()
    assert os.listdir("out") == ["a.copy"]
    assert sorted(err.splitlines()) == [
        "1 done, 2 failed",
        "a.txt: copied",
        "copy: b.txt: cannot write the output: no space left on device",
        "copy: missing .txt: no such file or directory",
    ]
    assert sorted(json.loads(line)["status"] for line in out.splitlines()) == ["done", "failed", "failed"]


def test_standard_output(capsysbinary):
    assert main(["a.txt", "-o", "-"]) == 0
    assert capsysbinary.readouterr().out == b"a"
    with pytest.raises(SystemExit, match="2"):
        main(["a.txt", "-o", "-", "--json"])


def test_a_closed_pipe_is_an_error_even_unbuffered():
    Path("a.txt").write_bytes(bytes(1 << 22))
    command = [sys.executable, "-uc", "from tests.cli.test_batch import main; exit(main())", "a.txt", "-o", "-"]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, stdout=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.wait() == 1


def test_an_empty_folder_is_an_error(capsys):
    Path("empty").mkdir()
    assert main(["empty"]) == 1
    assert "empty: no .txt files" in capsys.readouterr().err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_output(tmp_path, stop):
    Path("a.txt").write_text("slow")
    script = (
        "import signal; signal.signal(2, signal.default_int_handler); from tests.cli.test_batch import main; main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, "a.txt"], env=os.environ | {"PYTHONPATH": str(ROOT)}, stderr=subprocess.PIPE
    ) as process:
        while not list(tmp_path.glob(".*/a.copy")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        message = process.communicate()[1]
    assert not Path("a.copy").exists()
    if stop != signal.SIGKILL:
        assert (process.returncode, message, os.listdir()) == (130, b"copy: interrupted\n", ["a.txt"])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_workers_stop_with_the_command(tmp_path, stop):
    for number in range(12):
        Path(f"b{number}.txt").write_text("slow")
    script = "from tests.cli.test_batch import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, ".", "-j2", "-o", "out"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stderr=subprocess.PIPE,
    ) as process:
        while len(list(tmp_path.glob("out/.*/b*.copy"))) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        process.communicate(timeout=300)  # returns once no worker holds the pipe
    assert [name for name in os.listdir("out") if stop == signal.SIGTERM or name[0] != "."] == ["a.copy"]


def test_a_long_batch_reports_every_input(capsys):
    for number in range(20):
        Path(f"{number}.txt").write_text("full" if number in (0, 7) else str(number))
    assert main([".", "--jobs", "2", "-o", "out"]) == 1
    assert capsys.readouterr().err.endswith("19 done, 2 failed\n")
    assert len(os.listdir("out")) == 19
    assert Path("out/13.copy").read_text() == "13"


def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert main(["a.txt", "-o", "pipe"]) == 0
        assert pipe.read() == b"a"


def test_a_terminal_gets_a_bar_and_its_cursor_back():
    Path("b.txt").write_text("slow")
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", "from tests.cli.test_batch import main; main()", "."]
    with subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": str(ROOT), "TERM": "xterm"}, stderr=theirs
    ) as process:
        os.close(theirs)
        shown = b""
        while b"1/2 files" not in shown:
            shown += os.read(ours, 4096)
        process.terminate()
        while b"interrupted" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"a.txt: copied" in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")


def test_help_loads_nothing_heavy():
    script = "import sys, imgclust.cli.segment; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
