"""Features that the user writes: a formula, or a scikit-learn transformer."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from .._types import Array
from ..data import Covariates
from ..data.learners import frame_for, takes_labels
from ..errors import DataError, listing
from .block import Expansion, FeatureBlock, Label
from .reference import Reference

_PROBE_ROWS = 200


@dataclass(frozen=True)
class Formula(FeatureBlock):
    """The terms of a formulaic formula.

    Every level of a category gets a feature. A formula is Python code, so take it only from someone
    you trust.

    Parameters
    ----------
    formula
        The right-hand side, such as "age + I(age**2) + age:sex".
    columns, scale, tolerance, penalty, norm
        As in `FeatureBlock`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.features import Formula
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.normal(40, 10, 400), "income": rng.normal(size=400)})
    >>> t = (X["income"] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", features=Formula("age + age:income")).fit(X, t)
    >>> "age:income" in set(fit.duals_["feature"])
    True
    """

    formula: str

    def fit(self, reference: Reference) -> Expansion:
        from formulaic import ModelSpec
        from formulaic.errors import FormulaicError

        if "~" in self.formula.strip().removeprefix("~"):
            raise ValueError(f"Give only the right-hand side of the formula {self.formula!r}.")
        covariates = reference.sample.covariates
        frame = covariates.decoded()
        try:
            spec = ModelSpec.from_spec(
                self.formula, ensure_full_rank=False, na_action="ignore", output="numpy"
            )
            # A few rows show up a formula that is far too wide. They may be too few for its knots.
            with suppress(FormulaicError):
                reference.check_width(
                    _model_matrix(spec, frame.iloc[:: len(frame) // _PROBE_ROWS + 1]).shape[1]
                )
            spec = _model_matrix(spec, frame).model_spec
        except FormulaicError as error:
            raise DataError(
                f"The formula {self.formula!r} cannot be evaluated on {listing(frame)}: {error}"
            ) from error
        labels: list[Label] = [
            (
                spec.column_names[j],
                tuple(name for name in frame if name in spec.term_variables[term]),
            )
            for term, indices in spec.term_indices.items()
            for j in indices
        ]
        shown = [j for j, (_, sources) in enumerate(labels) if reference.sample.hidden.isdisjoint(sources)]
        used = {source for j in shown for source in labels[j][1]}
        # The observed values of a covariate are balanced only if its gaps are too.
        flags = [j + 1 for j in reference.sample.gaps.columns if covariates.names[j] in used]
        labels = [
            *(labels[j] for j in shown),
            *((covariates.names[j], (covariates.sources[j],)) for j in flags),
        ]
        return Tabulated(
            covariates, partial(_evaluate_formula, spec, shown, np.array(flags, dtype=int)), labels
        )


def _model_matrix(spec: Any, frame: Any) -> Any:
    from formulaic.transforms import basis_spline

    # New rows may lie beyond the outer knots, where formulaic's B-splines would raise.
    splines = update_wrapper(partial(basis_spline, extrapolation="extend"), basis_spline)
    with np.errstate(all="ignore"):
        return spec.get_model_matrix(frame, context={"bs": splines})


def _evaluate_formula(spec: Any, shown: list[int], flags: Array, covariates: Covariates) -> Array:
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings():
            # A level that the fit never saw has no feature, like any other level but its own.
            warnings.simplefilter("ignore", DataMismatchWarning)
            matrix = np.asarray(_model_matrix(spec, covariates.decoded()))
    except FormulaicError as error:
        raise DataError(f"The formula cannot be evaluated on the new rows: {error}") from error
    return np.c_[matrix[:, shown], covariates.read(np.arange(len(covariates)), flags)]


@dataclass(frozen=True)
class Transformer(FeatureBlock):
    """The output of a scikit-learn transformer, which is cloned and then fitted on the covariates.

    A `ColumnTransformer` or an encoder sees the covariates as they were given. Any other sees numbers, with
    one 0/1 column for each level of a category.

    Parameters
    ----------
    transformer
        Anything with `fit` and `transform`.
    columns, scale, tolerance, penalty, norm
        As in `FeatureBlock`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import PolynomialFeatures
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.features import Transformer
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> block = Transformer(PolynomialFeatures(include_bias=False), tolerance=0.05)
    >>> BalancingWeights("entropy", features=block).fit(X, t).duals_["feature"].nunique()
    9
    """

    transformer: Any

    def fit(self, reference: Reference) -> Expansion:
        covariates = reference.sample.covariates
        transformer = clone(self.transformer, safe=False)
        read = partial(frame_for, takes_labels(transformer), self.columns, reference.named(self.columns))
        frame = read(covariates)
        transformer.fit(frame)
        width = np.shape(transformer.transform(frame.iloc[:2]))[1]
        reference.check_width(width)
        try:
            names = list(transformer.get_feature_names_out())
        except AttributeError:  # It is optional, and a pipeline may have a step without it.
            names = [f"{type(transformer).__name__} {j + 1}" for j in range(width)]
        labels: list[Label] = [(name, (name,) if name in frame else ()) for name in names]
        return Tabulated(covariates, partial(_apply_transformer, transformer, read), labels)


def _apply_transformer(transformer: Any, read: Callable[[Covariates], Any], covariates: Covariates) -> Array:
    result = transformer.transform(read(covariates))
    return result.toarray() if sparse.issparse(result) else result


class Tabulated(Expansion):
    """Features that are computed for a whole table at once, as each call has a large fixed cost."""

    standardised = True

    def __init__(
        self, covariates: Covariates, compute: Callable[[Covariates], Any], labels: list[Label]
    ) -> None:
        self.compute = compute
        self._labels = labels
        self.width = len(labels)
        self._tables = [(covariates, self._table(covariates))]

    def _table(self, covariates: Covariates) -> Array:
        table = np.asarray(self.compute(covariates), dtype=float)
        if not (finite := np.isfinite(table).all(axis=0)).all():
            names = listing(repr(name) for (name, _), ok in zip(self._labels, finite, strict=True) if not ok)
            raise DataError(
                f"The feature {names} is missing or infinite in some rows, as with the log of zero. "
                "Define it so that every row has a value."
            )
        return table

    def read(self, covariates: Covariates, rows: Array) -> Array:
        for known, table in self._tables:
            if known.values is covariates.values:
                return table[rows]
        self._tables[1:] = [(covariates, self._table(covariates))]
        return self._tables[1][1][rows]

    def labels(self) -> list[Label]:
        return self._labels


def as_blocks(features: Any) -> tuple[FeatureBlock, ...]:
    """Turn whatever may be given as `features` into blocks.

    Parameters
    ----------
    features
        A block, a formula, a scikit-learn transformer, or a list of them.

    Returns
    -------
    tuple of FeatureBlock
        In the order given.

    Examples
    --------
    >>> from dowhy_balancing.features import Means, as_blocks
    >>> [type(block).__name__ for block in as_blocks([Means(), "age:sex"])]
    ['Means', 'Formula']
    """
    if isinstance(features, FeatureBlock):
        return (features,)
    if isinstance(features, str):
        return (Formula(features),)
    if hasattr(features, "fit") and hasattr(features, "transform"):
        return (Transformer(features),)
    if isinstance(features, Sequence) and features:
        return tuple(block for each in features for block in as_blocks(each))
    raise ValueError(
        "features must be a block from dowhy_balancing.features, a formula, a scikit-learn transformer or a "
        f"list of them, not {features!r}."
    )
