"""Giving freed memory back to the system."""

import ctypes
import sys


def give_back() -> None:
    """glibc keeps what a thread has freed for that thread, so the steps of a large job would add up."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
