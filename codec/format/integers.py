"""Integer conversions for kernels, where numba would otherwise choose a type that is slow or wraps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

at: Callable[[Any], Any] = np.uint64  # an unsigned index spares numba's test for counting from the end
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]
# Callers leave out an intrinsic's first argument, which numba's own types miss.
intrinsic: Callable[[Any], Any] = _intrinsic(prefer_literal=True)


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """`int.bit_length` of an integer that is not negative."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), lower
