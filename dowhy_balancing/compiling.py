"""Compiles the few loops that BLAS cannot do."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: bool) -> Callable[[Any], Any]:
    """numba's `njit`, with the machine code kept on disk wherever a folder can be written."""

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # numba's answer to a read-only install with no writable home.
            return njit(nogil=True, **options)(function)

    return decorate
