import os
import subprocess
import sys

import pytest

CALLER = """
from imgclust.jit import kernel
from .constants import ANSWER

@kernel
def inner():
    return ANSWER

@kernel
def answer():
    return inner()
"""
REPORT = "from sample.caller import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "sample"
    folder.mkdir()
    (folder / "caller.py").write_text(CALLER)
    (folder / "constants.py").write_text("ANSWER = 1\n")
    return folder


def run(package, script=REPORT, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | variables
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_cache_is_used_until_an_imported_constant_changes(package):
    script = "import sample.unrelated; " + REPORT
    (package / "unrelated.py").write_text("")
    assert run(package, script) == ["1", "0"]
    (package / "unrelated.py").write_text("CHANGED = True\n")
    assert run(package, script) == ["1", "1"]
    (package / "constants.py").write_text("ANSWER = 2\n")
    assert run(package, script) == ["2", "0"]


def test_an_install_that_cannot_be_written_uses_the_users_cache(package, tmp_path):
    (package / "__pycache__").touch()
    home = str(tmp_path / "home")
    assert run(package, XDG_CACHE_HOME=home) == ["1", "0"]
    assert run(package, XDG_CACHE_HOME=home) == ["1", "1"]
    (package / "constants.py").write_text("ANSWER = 2\n")
    assert run(package, XDG_CACHE_HOME=home) == ["2", "0"]


@pytest.mark.skipif(os.name != "posix", reason="limits file sizes")
def test_a_full_disk_does_not_stop_a_kernel(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    assert run(package, limit + REPORT) == ["1", "0"]
    assert run(package) == ["1", "0"]


def test_kernels_run_as_plain_python_on_request(package):
    script = "from sample.caller import answer; print(answer(), type(answer).__name__)"
    assert run(package, script, NUMBA_DISABLE_JIT="1") == ["1", "function"]
