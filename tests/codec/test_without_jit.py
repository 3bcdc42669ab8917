import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import codec
from tests.codec.pictures import blobs, label_map, volume


def digests():
    """Small streams of each kind, and what they decode to."""
    streams = [
        codec.encode(blobs(0, (12, 15)), colors=9),
        codec.encode(blobs(1, (9, 10), 2, np.uint16)),
        codec.encode(label_map(2, (4, 9, 12))),
        codec.encode(volume(3, (3, 8, 9)), colors=5),
    ]
    return str([(data.hex(), codec.decode(data).tolist()) for data in streams])


def test_plain_python_gives_what_the_compiled_kernels_do():
    code = "from tests.codec.test_without_jit import digests; print(digests(), end='')"
    command, root = [sys.executable, "-W", "error", "-c", code], Path(codec.__file__).parent.parent
    plain = subprocess.check_output(command, cwd=root, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, text=True)
    assert plain == digests()
