"""The two decorators for compiled code, with a disk cache that cannot go stale.

numba watches only a kernel's own file, and would keep an old copy of an imported helper or constant. So each module's
kernels are cached in a folder that is named by all the source they can reach.
"""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

Kernel = Callable[..., Any]

_config: Any = numba.config  # its attributes are made at run time
_choosing_folder = threading.Lock()


def kernel(function: Kernel | None = None, **options: Any) -> Kernel:
    """Compile on first call, without the GIL, and keep the result on disk. Options go to `numba.njit`."""
    if function is None:
        return partial(kernel, **options)
    if _config.DISABLE_JIT:
        return function
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    for folder in _cache_folders(function.__module__):
        compiled: Any = numba.njit(**options)(function)
        if _cache_in(folder, compiled):
            compiled.compile = partial(_compile_even_if_unsaved, compiled.compile)
            return compiled
    return numba.njit(**options)(function)  # nowhere to write: compile in every process


def inline(function: Kernel) -> Kernel:
    """A helper for kernels' inner loops. It skips reference counts, so it cannot make or return an array."""
    return register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)


def _cache_folders(module: str) -> Iterator[str]:
    """Where a module's kernels may be kept, best first."""
    name = os.path.join("kernels", _stamp(module))
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield os.path.join(chosen, name)
    yield os.path.join(os.path.dirname(str(sys.modules[module].__file__)), "__pycache__", name)
    yield os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "imgclust", name)


def _cache_in(folder: str, compiled: Any) -> bool:
    """Whether numba agreed to cache there. If it cannot write, it picks a folder of its own, which could go stale."""
    with _choosing_folder, suppress(RuntimeError):
        before, _config.CACHE_DIR = _config.CACHE_DIR, folder
        try:
            compiled.enable_caching()
        finally:
            _config.CACHE_DIR = before
        return compiled.stats.cache_path.startswith(folder)
    return False


def _compile_even_if_unsaved(build: Callable[[Any], Any], signature: Any) -> Any:
    try:
        return build(signature)
    except OSError:  # the disk is full, but the code is in memory by now
        return build(signature)


@cache
def _stamp(name: str) -> str:
    """A digest of a module's source, and of all the project's source that it imports at its top level."""
    digest = hashlib.sha256(f"{numba.__version__} {_config.BOUNDSCHECK}".encode())
    packages = {"imgclust", name.partition(".")[0]}
    names = [name]
    for each in names:
        source, imported = _source_and_imports(each)
        digest.update(source)
        names += sorted(
            other for other in imported - set(names) if other.partition(".")[0] in packages and other in sys.modules
        )
    return digest.hexdigest()[:16]


def _source_and_imports(name: str) -> tuple[bytes, set[str]]:
    module = sys.modules[name]
    source = Path(module.__file__).read_bytes() if module.__file__ else b""  # a namespace package has no file
    lines = re.findall(rb"^(?:from|import) ([\w.]+)", source, re.MULTILINE)
    imported = {resolve_name(line.decode(), module.__package__) for line in lines}
    if not hasattr(module, "__path__"):  # a package's attributes depend on what else was imported
        imported |= {value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)}
    return source, imported
