"""The rules that all commands share, on a command that copies its inputs."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import pytest

from imgclust.cli.batch import Job, Result, run_jobs
from imgclust.cli.command import make_parser, run
from imgclust.cli.inputs import Source, find_files, output_paths
from imgclust.cli.staging import Guard, Staging

ROOT = Path(__file__).parents[2]


def copy(job, staging, args):
    data = job.source.path.read_bytes()
    with staging.open(job.outputs[0]) as file:
        file.write(data)
    if data == b"full":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if data == b"fatal" or (data == b"fatal once" and not Path("died").exists()):
        Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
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


@pytest.mark.skipif(sys.platform != "linux", reason="only there does a batch fork")
@pytest.mark.parametrize(("content", "summary"), [("fatal once", "41 done"), ("fatal", "40 done, 1 failed")])
def test_a_killed_worker_costs_at_most_its_own_input(capsys, content, summary):
    for number in range(40):
        Path(f"b{number:02}.txt").write_text(content if number == 9 else str(number))
    main([".", "--jobs", "2", "-o", "out"])
    messages = capsys.readouterr().err
    assert messages.endswith(summary + "\n")
    assert ("b09.txt: the worker was lost" in messages) == (content == "fatal")
    assert len(os.listdir("out")) == int(summary[:2])


def publish(mark, force):
    with suppress(ValueError), Staging(force, Guard.of([])) as staging:
        for name in ("labels", "table"):
            staging.path(Path("out", name)).write_text(mark)


@pytest.mark.parametrize(("force", "locks"), [(False, True), (True, True), (False, False)])
def test_two_commands_never_mix_their_outputs(monkeypatch, force, locks):
    """The second one starts just as the first has published one of its two files."""
    script = f"from tests.cli.test_batch import *; print(flush=True); publish('second', {force})"
    rivals = []
    if not locks:
        monkeypatch.setitem(sys.modules, "fcntl", None)

    def interrupted(move):
        def moving(draft, output):
            if not rivals and (Path(output).name == "table" or not locks):
                environment = os.environ | {"PYTHONPATH": str(ROOT)}
                rivals.append(subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE))
                rivals[0].stdout.readline()
                with suppress(subprocess.TimeoutExpired):
                    rivals[0].wait(0.3 if locks else None)
            move(draft, output)

        return moving

    monkeypatch.setattr(os, "link", interrupted(os.link))
    monkeypatch.setattr(os, "replace", interrupted(os.replace))
    publish("first", force)
    rivals[0].communicate()
    winner = "second" if force or not locks else "first"
    assert Path("out/labels").read_text() == Path("out/table").read_text() == winner


def test_a_forced_run_that_dies_halfway_does_not_look_finished(monkeypatch):
    publish("old", False)
    move = os.replace
    monkeypatch.setattr(
        os, "replace", lambda draft, output: sys.exit() if output.name == "table" else move(draft, output)
    )
    with pytest.raises(SystemExit):
        publish("new", True)
    assert os.listdir("out") == ["labels"]


@pytest.mark.parametrize("ignored", [False, True])
def test_names_that_differ_only_in_case_collide_where_the_disk_says_so(monkeypatch, ignored):
    Path("sub").mkdir()
    Path("sub/A.txt").write_text("b")
    if Path("A.txt").exists():
        ignored = True
    elif ignored:
        monkeypatch.setattr(Path, "exists", lambda path: os.path.exists(path.parent / path.name.lower()))
    assert main(["a.txt", "sub", "-o", "out/", "-f"]) == ignored
    assert sorted(os.listdir()) == ["a.txt", *["out"] * (not ignored), "sub"]


def test_resume_does_not_keep_the_outputs_of_a_series_that_has_grown():
    def join(job, staging, args):
        staging.path(job.outputs[0]).write_text("".join(path.read_text() for path in job.source.slices))
        return Result("joined", {})

    def resume(*names, force=False):
        args = Namespace(skip_existing=True, force=force, scheduler=None, jobs=1, json=False)
        return run_jobs(join, [Job(Source(Path("a.txt"), "a", tuple(map(Path, names))), (Path("all"),))], args)

    Path("b.txt").write_text("b")
    assert resume("a.txt", "b.txt") == 0
    time.sleep(0.02)
    Path("c.txt").write_text("c")
    assert resume("a.txt", "b.txt", "c.txt") == 1
    assert resume("a.txt", "b.txt", "c.txt", force=True) == 0
    assert Path("all").read_text() == "abc"


@pytest.mark.parametrize(
    ("redirection", "status", "output"), [("2>&-", 0, b"a"), ("2</dev/null", 0, b"a"), (">&-", 1, b"")]
)
def test_closed_streams(redirection, status, output):
    script = "import os; from tests.cli.test_batch import main; os._exit(main())"
    command = ["sh", "-c", f'"$0" -c "$1" a.txt -o - {redirection}', sys.executable, script]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True)
    assert (done.returncode, done.stdout) == (status, output)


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
