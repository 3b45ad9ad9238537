"""Long work: a progress bar that appears only once it has taken a while, joblib's workers, and threads."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from threading import current_thread, main_thread
from typing import Any, TypeVar

from joblib import Parallel, effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

#: Work that ends sooner than this many seconds shows nothing.
DELAY = 2.0
#: Memory, and Python's lock, leave more threads than this little to add.
_MOST_THREADS = 4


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


def in_threads(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """`function` of each item, in order. It is for work that lets go of Python's lock.

    It takes the place of BLAS's threads, so whatever limits those, as joblib and Dask do, limits it.
    """
    # A solver of cvxpy's brings a BLAS of its own, which only ever has one thread.
    count = min(_MOST_THREADS, len(items), max((each["num_threads"] for each in _blas().info()), default=1))
    if count < 2 or current_thread() is not main_thread():
        return [function(each) for each in items]
    with _blas().limit(limits=1), ThreadPoolExecutor(count) as pool:
        # NumPy's settings for floating-point errors are in the context.
        return list(
            pool.map(
                lambda context, each: context.run(function, each), [copy_context() for _ in items], items
            )
        )


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
