"""Long work: a progress bar that appears only once it has taken a while, and joblib's workers."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, effective_n_jobs

T = TypeVar("T")

#: Work that ends sooner than this many seconds shows nothing.
DELAY = 2.0


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    from tqdm import tqdm

    return tqdm(
        items, desc=label, total=total, delay=DELAY, leave=False, disable=None
    )  # None: only at a terminal.


def in_parallel(jobs: Sequence[Any], n_jobs: int | None, label: str) -> list[Any]:
    """The results of joblib's delayed calls. They go in rounds, as Ray's back end cannot yield them
    singly."""
    with Parallel(n_jobs) as run:
        size = effective_n_jobs(n_jobs)
        rounds = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        return [result for each in progress(rounds, label) for result in run(each)]
