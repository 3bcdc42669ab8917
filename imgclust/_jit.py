"""The two decorators for compiled code, with a disk cache that cannot go stale."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

Kernel = Callable[..., Any]


def kernel(function: Kernel | None = None, **options: Any) -> Kernel:
    """Compile on first call, without the GIL, and keep the result on disk. Options go to `numba.njit`."""
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # nowhere to write: compile in every process
        compiled.enable_caching()
        # numba watches only the kernel's own file, and would keep an old copy of an imported helper or constant.
        compiled._cache._cache_file._source_stamp = _stamp(function.__module__)
    return compiled


def inline(function: Kernel) -> Kernel:
    """A helper for kernels' inner loops. It skips reference counts, so it cannot make or return an array."""
    return register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)


@cache
def _stamp(name: str) -> str:
    """A digest of a module's source, and of all the project's source that it imports at its top level."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    packages = {"imgclust", name.partition(".")[0]}
    names = [name]
    for each in names:
        module = sys.modules[each]
        source = Path(str(module.__file__)).read_text(encoding="utf-8")
        digest.update(source.encode())
        imported = set(re.findall(r"^from ([\w.]+) import", source, re.MULTILINE))
        if not hasattr(module, "__path__"):  # a package's attributes depend on what else was imported
            imported |= {value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)}
        names += sorted(
            other for other in imported - set(names) if other.partition(".")[0] in packages and other in sys.modules
        )
    return digest.hexdigest()
