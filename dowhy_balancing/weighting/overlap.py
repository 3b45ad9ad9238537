"""Finds the regions of a target where an arm has no rows to reweight, although its means can be balanced."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import bdtr

from .._types import Array
from ..data import Covariates, Sample, chunks
from ..errors import listing
from ..features.assignment import Assignment
from ..features.reference import Reference
from ..features.rules import Condition, describe
from ..features.training import Layout, Training
from ..partitions import assigned, rowwise, summed
from .kinds import Weights
from .separation import separated

#: The default refuses where regions that an arm lacks hold this share of the target.
MUCH = 0.2
#: An arm lacks a region where it has fewer than this many rows for each one of its share, and only a handful.
_STRAYS, _HANDFUL = 0.02, 3
#: The chance of reporting a region where the treatment is in fact random.
_LEVEL = 0.01
#: A tree is grown on at most so many rows and columns, and to this size.
_MOST_ROWS, _MOST_COLUMNS, _DEPTH, _LEAVES = 8000, 100, 4, 10

Rule = tuple[Condition, ...]


@dataclass(frozen=True)
class Region:
    text: str
    covariates: list[Any]
    #: Of the target.
    share: float


@dataclass(frozen=True)
class Lack:
    """What one arm lacks of its target."""

    layout: Layout
    rules: list[Rule]
    #: Two-valued columns that never vary in the arm, even if by chance; and its value of each.
    flags: Array
    values: Array
    #: Those of both kinds that are beyond chance, largest first; and their share of the target together.
    regions: tuple[Region, ...] = ()
    share: float = 0.0
    #: That share, less what a search would have found in these rows by chance.
    sure_share: float = 0.0

    @rowwise()
    def holds(self, covariates: Covariates, rows: Array) -> Array:
        found = np.zeros(len(rows), dtype=bool)
        for part in chunks(len(rows), covariates.width):
            found[part] = self.members(covariates, rows[part]).any(axis=0)
        return found

    def members(self, covariates: Covariates, rows: Array) -> Array:
        """For each rule and then each flag, which rows meet it."""
        table = self.layout.read(covariates, rows).T if self.rules else np.zeros(0)
        inside = [
            np.all([(table[at] > cut) == above for at, cut, above in rule], axis=0) for rule in self.rules
        ]
        return np.vstack(
            [*inside, ~np.isclose(covariates.read(rows, self.flags), self.values, 1e-6, 1e-12).T]
        )

    @summed
    def tally(self, covariates: Covariates, rows: Array, shares: Array) -> Array:
        """The number of `rows` in each, and the sum of their `shares`."""
        total = np.zeros((len(self.rules) + len(self.flags), 2))
        for part in chunks(len(rows), covariates.width):
            total += self.members(covariates, rows[part]) @ np.c_[shares[part] > 0, shares[part]]
        return total.T


def lack_of(reference: Reference, arm: Weights) -> Lack | None:
    """It does not depend on the weights, so every estimate for these rows and this target shares one
    search."""
    key = "lack", arm.arm, len(arm.rows)
    if key not in reference.learned or reference.learned[key][0] is not arm.population:
        reference.learned[key] = arm.population, _search(reference, arm)
    return reference.learned[key][1]


def _search(reference: Reference, arm: Weights) -> Lack | None:
    lack = _by_rules(reference, arm)
    if lack.sure_share < MUCH:
        share, sure, names = separated(reference, arm, _HANDFUL)
        if sure >= MUCH:
            region = Region(f"one side of a combination of {listing(names)}", names, share)
            lack = replace(
                lack, regions=(region, *lack.regions), share=max(share, lack.share), sure_share=sure
            )
    return lack if lack.regions or len(lack.flags) else None


def fixed_flags(sample: Sample, arm: Weights) -> tuple[Array, Array]:
    """Which columns have two values in the sample and one on the arm's rows; and the arm's means."""
    moments = sample.moments
    if sample.responded is None:
        means, is_fixed = moments.mean[arm.arm or 0], moments.variance[arm.arm or 0] == 0
    else:
        means = sample.covariates.sums(arm.rows, sample.base(arm.rows))
        is_fixed = np.abs(means - means.round()) < 1e-12
    return moments.binary & is_fixed & (moments.overall_variance > 0), means


def _by_rules(reference: Reference, arm: Weights) -> Lack:
    sample, population, columns = reference.sample, arm.population, reference.distinct()
    layout = Layout.of(reference, reference.most_different(columns, _MOST_COLUMNS))
    is_fixed, means = fixed_flags(sample, arm)
    flags = columns[is_fixed[columns]]
    found = Lack(layout, _candidates(reference, layout, arm), flags, means[flags])
    if not (found.rules or len(flags)):
        return found

    own = found.tally(sample.covariates, arm.rows, 0.0 * arm.values + 1)[0]
    counts, shares = found.tally(population.covariates, population.rows, population.shares)
    everyone = np.count_nonzero(population.shares)
    if population.internal:  # The target's rows are compared with the arm's, so those in both count once.
        common = np.count_nonzero(
            assigned(0.0 * sample.weights, (population.rows, population.shares))[arm.rows]
        )
        counts, everyone = counts - own * bool(common), everyone - common
    # Each condition is the best of many, which Bonferroni's correction allows for.
    tried = np.array(
        [(20.0 * len(layout.order)) ** len(rule) for rule in found.rules] + [len(columns)] * len(flags)
    )
    chance = bdtr(own, (own + counts.clip(min=0)).astype(int), len(arm.rows) / (len(arm.rows) + everyone))
    chance **= 1 / Assignment.of(reference, columns).design_effect
    is_real = (own <= np.minimum(_STRAYS * shares * len(arm.rows), _HANDFUL)) & (chance * tried < _LEVEL)
    rules, is_flag = (
        [rule for rule, real in zip(found.rules, is_real, strict=False) if real],
        is_real[len(found.rules) :],
    )
    real = Lack(layout, rules, flags[is_flag], found.values[is_flag])
    regions = sorted(
        (
            Region(*named, float(share))
            for named, share in zip(_named(real, sample.covariates), shares[is_real], strict=True)
        ),
        key=lambda each: -each.share,
    )
    share = float(population.shares @ real.holds(population.covariates, population.rows)) if regions else 0.0
    sure = float(shares[is_real] @ (1 - np.log(_LEVEL / tried[is_real]) / np.log(chance[is_real] + 1e-300)))
    return Lack(layout, rules, flags, found.values, tuple(regions), share, min(share, sure))


def _named(lack: Lack, covariates: Covariates) -> list[tuple[str, list[Any]]]:
    names, sources, columns = covariates.names, covariates.sources, lack.layout.columns
    return [
        *(
            (describe(rule, lack.layout, covariates), [sources[columns[at]] for at, _, _ in rule])
            for rule in lack.rules
        ),
        *(
            (
                f"{names[j]} = {1 - value:.0f}"
                if round(value, 9) in (0, 1)
                else f"{names[j]} != {value:.6g}",
                [sources[j]],
            )
            for j, value in zip(lack.flags, lack.values + covariates.origin[lack.flags], strict=True)
        ),
    ]


def _candidates(reference: Reference, layout: Layout, arm: Weights) -> list[Rule]:
    """The largest nodes with almost none of the arm, in a tree that tells its rows from the target's."""
    from sklearn.tree import DecisionTreeClassifier

    population, nothing = arm.population, 0.0 * reference.sample.weights
    target = assigned(nothing, (population.rows, population.shares)) if population.internal else nothing
    table, own, shares = Training(reference, _MOST_ROWS).fetch(
        layout, assigned(nothing, (arm.rows, 1.0)), target
    )
    if not population.internal:
        rows = np.flatnonzero(population.shares)
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        table = np.r_[table, layout.read(population.covariates, population.rows[rows])]
        own, shares = np.r_[own, np.zeros(len(rows))], np.r_[shares, population.shares[rows]]
    shares = shares * (own == 0)
    if not (table.size and shares.any() and own.any()):
        return []
    used = (own > 0) | (shares > 0)
    tree = DecisionTreeClassifier(
        criterion="entropy", max_depth=_DEPTH, max_leaf_nodes=_LEAVES, random_state=0
    )
    nodes = tree.fit(table[used], own[used], (own / own.sum() + shares / shares.sum())[used]).tree_
    found: list[Rule] = []
    waiting: list[tuple[int, Rule]] = [(0, ())]
    for node, rule in waiting:
        wanted, strays = nodes.value[node, 0] * nodes.weighted_n_node_samples[node] * own.sum()
        if round(strays) <= min(_STRAYS * wanted, _HANDFUL):
            is_flag = len(rule) == 1 and layout.two_valued[rule[0][0]] and round(strays) == 0
            found += [] if is_flag else [rule]
        elif nodes.children_left[node] >= 0:
            cut = int(nodes.feature[node]), float(nodes.threshold[node])
            waiting += [
                (nodes.children_left[node], (*rule, (*cut, False))),
                (nodes.children_right[node], (*rule, (*cut, True))),
            ]
    return found
