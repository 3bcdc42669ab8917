"""Integer conversions for kernels, where numba would otherwise choose a type that is slow or wraps."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

_PLAIN = vars(numba.config)["DISABLE_JIT"]  # kernels then run as Python, in which NumPy's small integers would wrap

at: Any = int if _PLAIN else np.uint64  # an unsigned index spares numba's test for counting from the end
wide: Callable[[Any], int] = int if _PLAIN else np.int64  # type: ignore[assignment]


def intrinsic(meaning: Callable[..., Any]) -> Callable[[Any], Any]:
    """Decorate the LLVM code for what `meaning` says in Python."""
    return lambda typer: meaning if _PLAIN else _intrinsic(prefer_literal=True)(typer)


@intrinsic(lambda value: int(value).bit_length())
def bit_length(_: Any, value: Any) -> Any:
    """Of an integer that is not negative."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), lower
