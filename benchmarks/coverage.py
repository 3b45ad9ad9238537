"""How often 95% intervals for weighted differences cover, and how wide they are."""

import sys
from functools import partial

from dowhy_balancing import BalancingWeights

from . import designs
from .harness import show, simulate


def trial(design, target, options, variance, seed):
    draw = design(seed)
    fit = BalancingWeights(target=target, **options).fit(draw.X, draw.t)
    return fit.effect(draw.y, variance=variance), getattr(draw, target), draw.unit


def row(name, design, runs, target, variance="auto", **options):
    label = " ".join([*(str(each) for each in options.values()), *([variance] * (variance != "auto"))])
    result = simulate(partial(trial, design, target, options, variance), runs)
    return {"design": name, "target": target, "method": label, **result}


def on_linear():
    rows = []
    for n in (300, 2000):
        for target in ("att", "ate"):
            case = partial(row, f"linear, n={n}", partial(designs.linear, n=n), 200, target)
            rows += [case(method=method) for method in ("auto", "entropy", "stable", "calibrated")]
            rows += [case(method="entropy", tolerance=0.05), case("sandwich", method="entropy")]
    show("Coverage on the linear design", rows)


def on_others():
    cases = [designs.kang_schafer, designs.heteroskedastic, designs.skewed, designs.quadratic, designs.rough]
    rows = [
        row(each.__name__, each, 150, target, method="auto") for each in cases for target in ("att", "ate")
    ]
    rows.append(row("kang_schafer", designs.kang_schafer, 150, "att", method="entropy"))
    show("Coverage of the default elsewhere", rows)


def augmented_trial(design, target, seed):
    draw = design(seed)
    fit = BalancingWeights(target=target).fit(draw.X, draw.t)
    return fit.effect(draw.y, "auto"), getattr(draw, target), draw.unit


def augmented():
    rows = [
        {"design": design.__name__, "target": target}
        | simulate(partial(augmented_trial, design, target), 100)
        for design in (designs.kang_schafer, designs.quadratic, designs.poor_overlap)
        for target in ("att", "ate")
    ]
    show("Coverage with the default outcome model", rows)


def cluster_trial(count, by_cluster, method, seed):
    draw, clusters = designs.clustered(seed, count, by_cluster)
    return BalancingWeights(method).fit(draw.X, draw.t).effect(draw.y, cluster=clusters), draw.ate, 1.0


def with_clusters():
    rows = [
        {"clusters": count, "treated": "clusters" if whole else "rows", "method": method}
        | simulate(partial(cluster_trial, count, whole, method), 150)
        for count in (30, 200)
        for whole in (False, True)
        for method in ("auto", "entropy")
    ]
    show("Coverage of the ATE with clusters", rows)


if __name__ == "__main__":
    parts = {"linear": on_linear, "others": on_others, "augmented": augmented, "clusters": with_clusters}
    for part in sys.argv[1:] or parts:
        parts[part]()
