"""Work that threads share gives what one thread gives."""

import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dowhy_balancing import BalancingWeights
from dowhy_balancing.progress import in_threads
from tests import datasets


def test_an_augmented_estimate_does_not_depend_on_threads(monkeypatch):
    X, t, y = datasets.normal(n=12_000, p=12)
    monkeypatch.setattr(sys.modules["dowhy_balancing.data.chunks"], "_WORTH_THREADS", 2)
    found = []
    for count in (1, 2):
        with threadpool_limits(count, "blas"):
            found.append(BalancingWeights().fit(X, t).effect(y + np.sin(X[:, 0]), "auto").conf_int())
    assert found[0] == pytest.approx(found[1], abs=1e-4)


@pytest.mark.parametrize("count", [1, 2])
def test_threads_follow_the_limit_on_blas_and_leave_it_as_it_was(count):
    with threadpool_limits(count, "blas"):
        before = threadpool_info()
        used = in_threads(lambda _: threading.current_thread() is threading.main_thread(), range(4))
        assert used == [count == 1] * 4 and threadpool_info() == before
