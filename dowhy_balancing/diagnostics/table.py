"""The balance table, for any weights."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import Covariates, Sample, read_covariates
from ..data.columns import Numeric
from ..data.frames import as_pandas
from ..data.groups import read_groups
from ..errors import DataError
from ..features import as_blocks
from ..features.reference import Reference
from ..partitions import is_partitioned, refusal
from .balance import arm_means, imbalance, standardised
from .distributions import compare_distributions


def full_table(
    sample: Sample, weights: Mapping[str, Array], focal: int | None, extra: Any = None, by: Any = None
) -> pd.DataFrame:
    """One row for each column and each `extra` term, within each subgroup of `by`."""
    if is_partitioned(sample.covariates) and not (extra is None and by is None):
        raise refusal("A balance table with `extra` or `by`")
    samples = [sample, *([] if extra is None else [_with_extra(sample, extra)])]
    if by is None:
        return _joined([_table(each, weights, focal) for each in samples])
    names, groups = read_groups(sample, by, 5)
    tables = {}
    for label, rows in groups.items():
        within = {name: each[rows] for name, each in weights.items()}
        try:
            tables[label] = _joined([_table(each.take(rows), within, focal) for each in samples])
        except DataError as error:
            raise DataError(f"In the subgroup {label!r}: {error}") from None
    return pd.concat(tables, names=[*names, "covariate"])


def read_other_weights(sample: Sample, weights: Any) -> dict[str, Array]:
    """Weights from elsewhere, by name. They should include any sampling weights."""
    found = {}
    for name, each in (weights if isinstance(weights, Mapping) else {"other": weights}).items():
        if name == "before":
            raise ValueError("The name 'before' is taken by the unweighted columns. Choose another.")
        found[str(name)] = sample.numbers(each, "weight", f"The weight {name!r}")
    return found


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([tables[0], *(each[~each.index.isin(tables[0].index)] for each in tables[1:])])


def _table(sample: Sample, weights: Mapping[str, Array], focal: int | None) -> pd.DataFrame:
    covariates, treatment = sample.covariates, sample.treatment
    arms = (
        treatment.arms if treatment.doses is not None else [treatment.arms[arm] for arm in treatment.compared]
    )
    for name, each in weights.items():
        if not all(each[rows].sum() > 0 for rows in arms):
            raise DataError(f"The weights {name!r} give an arm no weight at all, so it has no mean.")
    named: dict[str, Array | None] = {"before": None, **weights}
    if treatment.doses is not None:
        table = {f"corr_{name}": imbalance(sample, each, focal) for name, each in named.items()}
    else:
        means = {name: arm_means(sample, each) for name, each in named.items()}
        table = {f"smd_{name}": standardised(sample, each, focal) for name, each in means.items()}
        ratios, distances = compare_distributions(sample, [sample.weights, *weights.values()])
        table.update(zip((f"variance_ratio_{name}" for name in named), ratios, strict=True))
        table.update(zip((f"ks_{name}" for name in named), distances, strict=True))
        for name, each in means.items():
            table[f"treated_{name}"], table[f"control_{name}"] = each + covariates.origin
    return pd.DataFrame(table, index=pd.Index(covariates.names, name="covariate", tupleize_cols=False))


def _with_extra(sample: Sample, extra: Any) -> Sample:
    """The sample with other columns for covariates: the user's own, or features of the covariates."""
    extra = as_pandas(extra)
    if isinstance(extra, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(extra)
        return replace(
            sample,
            covariates=read_covariates(
                pd.DataFrame(
                    {name: sample.own_rows(column, "extra column") for name, column in frame.items()}
                )
            ),
        )
    expansions = [block.fit(Reference(sample)) for block in as_blocks(extra)]
    values = np.hstack([each.read(sample.covariates, np.arange(len(sample))) for each in expansions])
    names: list[Hashable] = [name for each in expansions for name, _ in each.labels()]
    return replace(sample, covariates=Covariates(values, np.zeros(len(names)), tuple(map(Numeric, names))))
