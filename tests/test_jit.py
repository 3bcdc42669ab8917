import os
import subprocess
import sys

CALLER = """
from imgclust._jit import kernel
from sample.constants import ANSWER

@kernel
def answer():
    return ANSWER

print(answer(), len(answer.stats.cache_hits))
"""


def test_cache_is_used_until_an_imported_constant_changes(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "caller.py").write_text(CALLER)

    def run(constant):
        (package / "constants.py").write_text(f"ANSWER = {constant}\n")
        command = [sys.executable, "-B", "-c", "import sample.caller"]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ, text=True).split()

    assert run(1) == ["1", "0"]
    assert run(1) == ["1", "1"]
    assert run(2) == ["2", "0"]
