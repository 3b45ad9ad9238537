"""Generalised linear models under the weights, with errors that allow for them."""

import re
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr

from .._types import Array
from ..data.vectors import numbers_of
from ..diagnostics.result import effect_of
from ..diagnostics.summaries import of_whom
from ..errors import DataError, check_names, listing
from ..estimation.linearised import Linearised, Statistic
from ..estimation.noise import MAX_LEVERAGE
from ..estimation.options import Options
from ..inference.arithmetic import Ratio
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..partitions import totals
from ..progress import progress
from ..solver.concentration import effective_size
from ..weighting.missing import answered
from ..weighting.weighting import Weighting

#: For each family, statsmodels' name, the range of its outcome, and what exp(coefficient) is.
FAMILIES = {
    "gaussian": ("Gaussian", -np.inf, np.inf, None),
    "binomial": ("Binomial", 0.0, 1.0, "odds ratios"),
    "poisson": ("Poisson", 0.0, np.inf, "rate ratios"),
}
MAX_TERMS = 200
#: At a true maximum, a further Newton step moves no linear predictor by this much. Under separation it moves
#: some by one.
_SETTLED = 0.01
#: A column that the others leave less of than this is a combination of them.
_COLLINEAR = 1e-7


@dataclass(frozen=True)
class Formula:
    """A formula on some rows. Where any of its variables has a gap, `y` is NaN."""

    y: Array
    terms: Array
    offset: Array
    names: list[Hashable]
    subject: str
    #: The columns that its terms read.
    variables: set[Any]

    @classmethod
    def read(cls, formula: str, data: pd.DataFrame, exposure: Array | None = None) -> "Formula":
        from formulaic import model_matrix
        from formulaic.errors import FormulaicError

        # A level that no row has would get a column of zeros.
        unused = {
            name: column.cat.remove_unused_categories()
            for name, column in data.select_dtypes("category").items()
            if isinstance(name, str)
        }
        try:
            with np.errstate(all="ignore"):
                # A comparison would read a gap as False, so rows with any go first.
                table, read = data.assign(**unused).reset_index(drop=True), _columns_in(formula, data)
                found = model_matrix(formula, table.dropna(subset=read), context={})
        except FormulaicError as error:
            raise DataError(f"The formula {formula!r} cannot be read on these data: {error}") from None
        if not isinstance(getattr(found, "lhs", None), pd.DataFrame) or not isinstance(
            found.rhs, pd.DataFrame
        ):
            raise ValueError(
                f'A formula needs an outcome and its terms, as in "y ~ t + age", not {formula!r}.'
            )
        if not 0 < found.rhs.shape[1] <= MAX_TERMS:
            raise DataError(
                f"The formula has {found.rhs.shape[1]:,} columns, and may have 1 to {MAX_TERMS}. "
                "Check for numbers that are held as text."
            )
        (name,), rows = found.lhs.model_spec.formula, found.rhs.index
        y, terms = np.full(len(data), np.nan), np.zeros((len(data), found.rhs.shape[1]))
        is_plain = found.lhs.shape[1] == 1 and str(name) not in data
        column = (
            found.lhs.iloc[:, 0] if is_plain else data[str(name)].iloc[rows] if str(name) in data else None
        )
        if column is None:
            raise DataError(f"The outcome {name} is a category. Make it a number, such as 0 or 1.")
        y[rows], terms[rows] = numbers_of(column, f"The outcome {str(name)!r}"), found.rhs
        if infinite := listing(found.rhs.columns[~np.isfinite(terms).all(axis=0)]):
            raise DataError(
                f"The term {infinite} is infinite in some rows, as the log of zero is. Correct those values."
            )
        offset = np.zeros(len(y))
        if exposure is not None:
            if idle := np.count_nonzero(exposure <= 0):
                raise DataError(
                    f"The exposure is zero or less in {idle:,} rows. Give those rows their exposure, "
                    "or drop them."
                )
            y[np.isnan(exposure)], offset = np.nan, np.nan_to_num(np.log(exposure))
        return cls(
            y,
            terms,
            offset,
            list(found.rhs.columns),
            f"A variable of {formula!r}",
            set(_columns_in(formula.partition("~")[2], data)),
        )

    def take(self, rows: Array) -> "Formula":
        return replace(self, y=self.y[rows], terms=self.terms[rows], offset=self.offset[rows])


@dataclass(frozen=True)
class Model:
    """A fitted model. A row's pseudo-values are its `directions` times its residual."""

    coefficients: Array
    directions: Array
    residuals: Array
    #: Each row's weight times the variance of its outcome, up to the dispersion; and its leverage.
    information: Array
    leverage: Array

    @classmethod
    def fit(cls, formula: Formula, weights: Array, family: str) -> "Model":
        """`weights` are zero wherever the outcome is missing."""
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

        (kind, low, high, _), used, y = FAMILIES[family], weights != 0, np.nan_to_num(formula.y)
        if y[used].min() < low or y[used].max() > high:
            raise DataError(
                f"The {family} family needs an outcome from {low:g} to {high:g}, but it runs from "
                f"{y[used].min():g} to {y[used].max():g}. Recode it."
            )
        terms, basis = _orthonormal(formula, used)
        distribution, shares = getattr(families, kind)(), weights / weights.sum()
        if family == "gaussian":  # Least squares also takes negative weights.
            theta = np.linalg.solve((terms.T * shares) @ terms, (shares * y) @ terms)
        elif weights.min() < 0:
            raise ValueError(
                f'The {family} family needs weights that are not negative. Use method="auto" or "entropy".'
            )
        elif np.ptp(y[used]) == 0:
            raise DataError(f"The outcome is {y[used][0]:g} in every row, so no term can have an estimate.")
        else:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")  # Separation is found below.
                model = GLM(
                    y[used],
                    terms[used],
                    distribution,
                    formula.offset[used],
                    var_weights=shares[used] * used.sum(),
                )
                theta = model.fit(maxiter=25, tol=1e-10).params
        mean = distribution.link.inverse(terms @ theta + formula.offset)
        information = shares * distribution.variance(mean)
        directions = terms @ np.linalg.inv((terms.T * information) @ terms)
        step = (shares * (y - mean)) @ directions
        if family != "gaussian" and not np.abs(terms[used] @ step).max() < _SETTLED:
            runaway = np.abs(basis @ step) * formula.terms[used].std(axis=0)
            raise DataError(
                "The outcome is separated by "
                f"{listing(np.array(formula.names)[runaway >= runaway.max() / 10])}: some of "
                "its rows have no events, or nothing else, so the coefficient is infinite. Merge "
                "those levels, or drop the term."
            )
        leverage = information * np.einsum("ij,ij->i", directions, terms)
        return cls(basis @ (theta + step), directions @ basis.T, y - mean, information, leverage)

    def pseudo_values(self, term: int, weights: Array, options: Options) -> tuple[Array, float]:
        """One coefficient's, which have a weighted mean of zero; and the degrees of freedom of their squares.

        Beyond the sandwich, each is rescaled for its leverage. A term that rests on few rows then has few
        degrees of freedom (Bell and McCaffrey, 2002).
        """
        values = self.directions[:, term] * self.residuals
        if options.variance != "sandwich":
            values = values / np.sqrt(1 - self.leverage.clip(0.0, MAX_LEVERAGE))
        expected = np.abs(weights * self.information) * self.directions[:, term] ** 2
        units = effective_size(expected if options.codes is None else totals(options.codes, expected))
        return values - weights @ values / weights.sum(), max(units - 1, 1.0)


def _columns_in(formula: str, data: pd.DataFrame) -> list[Hashable]:
    """Those that the formula names, bare or in backquotes or quotes."""
    names = re.findall(
        r"`([^`]*)`|Q\(['\"](.*?)['\"]\)|'[^']*'|\"[^\"]*\"|(?<![\w.])([^\W\d][\w.]*)\b(?!\()", formula
    )
    return [name for name in data if any(name in each for each in names)]


def _orthonormal(formula: Formula, used: Array) -> tuple[Array, Array]:
    """Terms of the same span that are well conditioned whatever the units, and the matrix that gives them."""
    sizes = np.sqrt((formula.terms[used] ** 2).mean(axis=0))
    sizes[sizes == 0] = 1.0
    triangle = qr(formula.terms[used] / sizes / np.sqrt(used.sum()), mode="r")[0][: len(sizes)]
    left = np.r_[np.abs(triangle.diagonal()), np.zeros(len(sizes) - len(triangle))]
    if (left < _COLLINEAR).any():
        raise DataError(
            f"The term {formula.names[int((left < _COLLINEAR).argmax())]} is a combination of those "
            "before it, or has no rows with any weight. Drop it, or merge its level."
        )
    basis = np.linalg.inv(triangle) / sizes[:, None]
    return formula.terms @ basis, basis


def check_family(family: str, has_exposure: bool, exponentiate: bool) -> None:
    check_names("family", [family], FAMILIES)
    if has_exposure and family != "poisson":
        raise ValueError('An exposure needs family="poisson".')
    if exponentiate and family == "gaussian":
        raise ValueError(
            'Only the coefficients of the "binomial" and "poisson" families are logarithms of ratios.'
        )


def by_term(effects: dict[Hashable, Effect], family: str, exponentiate: bool, how: str) -> Effects:
    ratios = FAMILIES[family][3]
    if exponentiate:
        effects = {
            name: Ratio(each.estimates, f"{each.title}, exponentiated", each._details)
            for name, each in effects.items()
        }
    scale = "coefficients" if ratios is None else ratios if exponentiate else f"log {ratios}"
    for each in effects.values():
        each.scale = scale.removesuffix("s")
    return Effects(f"{FAMILIES[family][0]} regression {how}: {scale}", ["term"], effects)


def regression(
    weighting: Weighting, formula: Formula, family: str, exponentiate: bool, options: Options
) -> Effects:
    """Every arm's weights add up to the same total, so the model is of a trial with equal arms."""
    sample, name = weighting.sample, weighting.estimand.name
    if not weighting.compares:
        raise ValueError(
            f"A regression needs weights that make the treatments alike, unlike those for the {name}."
        )
    if weighting.by_arm and (left := set(range(len(sample.arms))) - {arm.arm for arm in weighting.arms}):
        raise DataError(
            f"The {listing(map(sample.describe, left))} rows cannot be balanced to the target of the "
            f"{name}. Leave them out."
        )
    weighting = replace(
        weighting, arms=[replace(arm, coefficient=1 / len(weighting.arms)) for arm in weighting.arms]
    )
    weighting, weights = answered(weighting, formula.y, formula.subject)[0], np.zeros(len(sample))
    for arm in weighting.arms:
        weights[arm.rows] = arm.values
    model, effects = Model.fit(formula, weights, family), {}
    for at, term in enumerate(progress(formula.names, "Terms")):
        values, dof = model.pseudo_values(at, weights, options)
        statistic = Statistic(f"Coefficient of {term}", by_arm=False, most_dof=dof)
        effects[term] = effect_of(
            Linearised.of(weighting, model.coefficients[at] + values, options, statistic=statistic)
        )
    return by_term(
        effects, family, exponentiate, f"under balancing weights for the {name}{of_whom(weighting)}"
    )
