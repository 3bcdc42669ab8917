"""A progressive image codec that splits one colour at a time."""

from importlib import import_module
from typing import Any

# Names load on first use, so that a command's --help does not wait for numpy and numba.
_HOMES = {
    "encode": "encoding.encoder",
    "decode": "decoding.decoder",
    "stages": "decoding.decoder",
    "Decoder": "decoding.decoder",
    "Stage": "decoding.stage",
    "DecodeError": "format.container",
    "TruncatedWarning": "format.container",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
