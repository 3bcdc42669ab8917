"""Feed the decoder forged streams with valid checks, with numba's bounds checks on. Any exception is a finding.

So is a stream that passes the cap on memory or on CPU time, which ends the run. It needs Linux.
"""

import argparse
import os
import resource
import signal
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
os.environ["NUMBA_BOUNDSCHECK"] = os.environ["IMGCLUST_THREADS"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / "__pycache__" / "bounds-checked")
sys.path.insert(0, str(ROOT))
MAX_MEMORY = 1 << 30  # bytes of address space, beyond those that the loaded kernels take
MAX_SECONDS = 10


def main():
    import numpy as np

    from tests.codec.forgery import forge, survives

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    streams = [path.read_bytes() for path in sorted((ROOT / "tests/codec/streams").rglob("*.turt"))]
    streams = [data for data in streams if survives(data) and len(data) < 2000]
    taken = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (taken + MAX_MEMORY,) * 2)
    whole = slowest = 0
    for seed in range(args.first_seed, args.first_seed + args.cases):
        data, start = forge(streams[seed % len(streams)], np.random.default_rng(seed)), time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
        try:
            whole += survives(data)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        slowest = max(slowest, time.process_time() - start)
    print(f"{args.cases:,} streams, {whole:,} of them valid; the slowest took {slowest:.2f} s")


if __name__ == "__main__":
    main()
