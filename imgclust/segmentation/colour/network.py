"""Running the shipped networks. docs/training.md says how they were made."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from imgclust.memory import give_back
from imgclust.threads import thread_count

STRIDE = 32  # the U-Net takes planes whose sides are multiples of this
# Its outputs for a pixel, as bytes. First, the chance that the pixel this many steps away is in the same region:
RIGHT, DOWN, DOWN_RIGHT, DOWN_LEFT, RIGHT_3, DOWN_3, RIGHT_9, DOWN_9 = range(8)
FRONT, COLOUR = 8, 9  # then the chance that it is not background, and its learned colour
DARKER, BRIGHTER, OUTPUTS = 13, 14, 15  # and the chances that it is of a material darker or brighter than the main one
MAPS = ("half", "quarter", "eighth")  # the decoder's features, named by their size

onnxruntime.disable_telemetry_events()  # Windows builds would report to Microsoft


def run(name: str, outputs: list[str], planes: np.ndarray) -> list[np.ndarray]:
    """The named outputs of a network, for float32 inputs of shape (planes, channels, height, width)."""
    return _session(name, thread_count(), os.getpid()).run(outputs, {"inputs": np.ascontiguousarray(planes)})


def release() -> None:
    """Give back the memory that the networks keep from one run to the next."""
    _session.cache_clear()
    give_back()


@cache
def _session(name: str, threads: int, pid: int) -> onnxruntime.InferenceSession:
    # Keyed on the process, since a forked child inherits a session without its threads.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = threads, False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(_weights(name), options, ["CPUExecutionProvider"])


def _weights(name: str) -> bytes:
    return Path(__file__).with_name(f"{name}.onnx").read_bytes()
