"""Whole-process time of each command on a small input: its first run, and warm as a multiple of importing numba."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMAGES = Path(__file__).resolve().parents[2] / "images"
COMMANDS = [
    "segment scan.png -qf",
    "encode scan.png -qf",
    "decode scan.turt -qf",
    "viewer scan.png -qf -o scan.html",
    "cluster-points points.csv -qf",
    "segment --help",
]


def seconds(command, cache):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment | {"NUMBA_CACHE_DIR": cache})
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copy(IMAGES / "scan.png", ".")
        Path("points.csv").write_text("x,y\n" + "".join(f"{n % 20 + n // 100 * 50},{n % 7}\n" for n in range(300)))
        for number, line in enumerate(COMMANDS):
            cache = f"{folder}/cache{number}"
            first = seconds(line.split(), cache)
            pairs = [
                (seconds(line.split(), cache), seconds([sys.executable, "-c", "import numba"], cache)) for _ in range(5)
            ]
            warm, numba = map(min, zip(*pairs, strict=True))
            print(f"{line:34} first {first:4.1f} s   warm {warm:.2f} s = {warm / numba:.2f} x import numba", flush=True)


if __name__ == "__main__":
    main()
