"""The one suite that every dispersion passes."""

import cvxpy
import numpy as np
import pytest

from dowhy_balancing.solver import Capped, Dispersion, NonNegative, Overlap
from tests.solver.test_solve import DISPERSIONS

pytestmark = pytest.mark.parametrize(
    "dispersion", [*DISPERSIONS, Overlap(), Capped(NonNegative(), 1.5)], ids=repr
)
INDEX = np.linspace(-2.05, 2.05, 12)


def test_weight_and_curvature_are_derivatives(dispersion):
    _, weight, curvature = dispersion.evaluate(INDEX)
    above, below = dispersion.evaluate(INDEX + 1e-6), dispersion.evaluate(INDEX - 1e-6)
    np.testing.assert_allclose((above[0] - below[0]) / 2e-6, weight, atol=1e-7)
    np.testing.assert_allclose((above[1] - below[1]) / 2e-6, curvature, atol=1e-7)


def test_the_loss_is_the_conjugate_of_the_primal(dispersion):
    loss, weight, _ = dispersion.evaluate(INDEX)
    cost = dispersion.primal(cvxpy.Constant(weight)).value
    np.testing.assert_allclose(loss + cost, INDEX * weight, atol=1e-12)


def test_weights_keep_their_bounds(dispersion):
    lower, upper = dispersion.bounds
    weight = dispersion.evaluate(20 * INDEX)[1]
    assert (weight >= lower).all()
    assert (weight <= upper * (1 + 1e-12)).all()


def test_index_of_inverts_the_link(dispersion):
    assert dispersion.evaluate(np.array([dispersion.index_of(0.8)]))[1] == pytest.approx(0.8)
    assert Dispersion.index_of(dispersion, 0.8) == pytest.approx(dispersion.index_of(0.8))


def test_an_offset_normalises(dispersion):
    base = np.full(len(INDEX), 1 / len(INDEX))
    offset = dispersion.offset(INDEX, base)
    assert offset == 0 or base @ dispersion.evaluate(INDEX + offset)[1] == pytest.approx(1)
