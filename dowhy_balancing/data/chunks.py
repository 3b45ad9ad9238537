"""Blocks of rows."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from ..progress import in_threads

T = TypeVar("T")
#: Fewer chunks than this repay no threads. More are shared out as so many jobs.
_WORTH_THREADS, _JOBS = 200, 12


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices over `rows` rows, each small enough to stay in cache between operations."""
    step = max((1 << 16) // max(width, 1), 128)
    return (slice(start, start + step) for start in range(0, rows, step))


def over_chunks(function: Callable[[slice], T], rows: int, width: int) -> list[T]:
    """`function` of each of the `chunks`, in order. Threads share a large job."""
    pieces = list(chunks(rows, width))
    if len(pieces) < _WORTH_THREADS:
        return [function(piece) for piece in pieces]
    first, step = function(pieces.pop(0)), -(-len(pieces) // _JOBS)  # The first fills any cache.
    jobs = [pieces[start : start + step] for start in range(0, len(pieces), step)]
    return [first, *chain.from_iterable(in_threads(lambda job: [function(piece) for piece in job], jobs))]
