"""A progress bar that appears only once work has taken a while."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

#: Work that ends sooner than this many seconds shows nothing.
DELAY = 2.0


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=DELAY, leave=False)
