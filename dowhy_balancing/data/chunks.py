"""Blocks of rows."""

from collections.abc import Iterator


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices over `rows` rows, each small enough to stay in cache between operations."""
    step = max((1 << 16) // max(width, 1), 128)
    return (slice(start, start + step) for start in range(0, rows, step))
