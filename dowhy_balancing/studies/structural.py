"""A marginal structural model: a regression under the weights of several regimes."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ..errors import BalanceError
from ..estimation.chain import chained
from ..estimation.options import Options
from ..inference.effect import Effect
from ..inference.estimates import Estimates
from ..progress import progress
from .regimes import Follower, Regime
from .regression import Formula, Model

#: By default the model is fitted to at most so many sequences, the commonest, each with so many rows.
_MOST_SEQUENCES, _FEWEST_ROWS = 16, 30


def structural_model(
    follower: Follower, formula: Formula, family: str, regimes: Sequence[Regime] | None, options: Options
) -> tuple[dict[Hashable, Effect], str]:
    """The coefficients, and a phrase on the regimes. Each counts by its number of followers, which stabilises
    the weights."""
    history, chains = follower.history, []
    codes = np.column_stack([each.codes for each in history.treatments])
    counts = Counter(map(tuple, codes[codes[:, -1] >= 0].tolist()))
    common = sorted(
        (key for key in counts if counts[key] >= _FEWEST_ROWS), key=lambda key: (-counts[key], key)
    )[:_MOST_SEQUENCES]
    for regime in dict.fromkeys(
        regimes
        or [
            tuple(each.labels[at] for each, at in zip(history.treatments, key, strict=True)) for key in common
        ]
    ):
        try:
            chains.append([step.stage for step in follower.with_outcome(regime, formula.y, formula.subject)])
        except BalanceError:
            if regimes:
                raise
    if len(chains) < 2:
        raise BalanceError(
            "A structural model needs two or more sequences of treatments that can be balanced, and "
            f"there are {len(chains)}. Use fewer periods."
        )
    sizes, weights = np.array([len(chain[-1].kept) for chain in chains]), np.zeros(len(history.sample))
    for chain, share in zip(chains, shares := sizes / sizes.sum(), strict=True):
        weights[chain[-1].kept] += share * chain[-1].arm.values
    model, effects = Model.fit(formula, weights, family), {}
    for at, term in enumerate(progress(formula.names, "Terms")):
        values = model.coefficients[at] + model.pseudo_values(at, weights, options)[0]
        # A row's pseudo-value is for its own sequence, so no regime's model may learn from another's rows.
        means = Estimates.join(
            [
                chained(
                    chain, np.where(np.isin(history.sample.rows, chain[-1].kept), values, np.nan), options
                )
                for chain in chains
            ]
        )
        effects[term] = Effect(
            replace(means.contrast(shares), values=model.coefficients[[at]]), f"Coefficient of {term}"
        )
    return (
        effects,
        f"over {len(chains)} of {len(counts):,} sequences of treatments, which {sizes.sum():,} rows follow",
    )
