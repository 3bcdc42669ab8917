"""Checking for the optional packages, with an error that says how to get them."""

from importlib.util import find_spec


def has_dask_extra() -> bool:
    return all(find_spec(name) for name in ("dask", "distributed", "zarr"))


def need_dask_extra(purpose: str) -> None:
    if not has_dask_extra():
        raise ImportError(f"{purpose} needs dask, distributed and zarr: pip install 'imgclust[dask]'")
