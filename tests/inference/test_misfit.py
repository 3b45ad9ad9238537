import pytest

from benchmarks import designs
from dowhy_balancing import BalancingWeights


@pytest.mark.parametrize("outcome_model", [None, "auto"])
def test_intervals_cover_where_the_error_is_mostly_bias(outcome_model):
    covered = 0
    for draw in map(designs.kang_schafer, range(25)):
        low, high = (
            BalancingWeights(target="att").fit(draw.X, draw.t).effect(draw.y, outcome_model).conf_int()
        )
        covered += low <= draw.att <= high
    assert covered >= 22


def test_a_large_correction_by_the_outcome_model_widens_the_interval():
    draw = designs.rough(0)
    fit = BalancingWeights(target="att").fit(draw.X, draw.t)
    augmented, sandwich = (fit.effect(draw.y, "auto", variance=each) for each in ("auto", "sandwich"))
    correction = abs(augmented.value - fit.effect(draw.y).value)
    assert augmented.std_error > 0.75 * correction > 2 * sandwich.std_error


def test_a_linear_outcome_pays_nothing_for_that():
    draw = designs.linear(0)
    fit = BalancingWeights(target="att").fit(draw.X, draw.t)
    assert fit.effect(draw.y, "auto").std_error == pytest.approx(fit.effect(draw.y).std_error, rel=0.15)
