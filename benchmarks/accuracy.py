"""Root mean squared error of the ATT."""

from functools import partial

from dowhy_balancing import BalancingWeights

from . import designs
from .harness import show, simulate

#: Design, seeds, and the RMSE that the default must reach.
CASES = [
    ("Kang-Schafer", designs.kang_schafer, 40, 2.5),
    ("IHDP", designs.ihdp, 40, 0.17),
    ("ACIC", designs.acic, 10, 0.035),
    ("linear", designs.linear, 60, 0.092),
    ("heteroskedastic", designs.heteroskedastic, 100, None),
    ("skewed", designs.skewed, 100, None),
]


def weighted(design, method, seed):
    draw = design(seed)
    return BalancingWeights(method, "att").fit(draw.X, draw.t).effect(draw.y), draw.att, draw.unit


if __name__ == "__main__":
    rows = [
        {"design": name, "method": method, **simulate(partial(weighted, design, method), runs)}
        | {"target": target if method == "auto" else None}
        for name, design, runs, target in CASES
        for method in ("auto", "entropy")
    ]
    show("Accuracy of the ATT", rows)
