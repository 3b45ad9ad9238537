"""EconML's inputs, as the core reads them."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import Treatment, read_covariates, read_sample
from ..data.columns import Categorical, as_numbers
from ..data.frames import as_pandas
from ..data.labels import group_labels
from ..data.vectors import aligned, common_index, numbers_of
from ..errors import DataError, check_names, listing


@dataclass(frozen=True)
class Inputs:
    """What the user gave to `fit`, with their own columns, labels and gaps."""

    confounders: Any
    T: Any
    Y: Any
    sample_weight: Any = None
    groups: Any = None

    @classmethod
    def of(cls, Y: Any, T: Any, X: Any, W: Any, sample_weight: Any = None, groups: Any = None) -> "Inputs":
        check_in_step(Y=Y, T=T, X=X, W=W, sample_weight=sample_weight, groups=groups)
        if np.ndim(Y) > 1 and np.shape(Y)[1] > 1:
            raise DataError(f"Y has {np.shape(Y)[1]} columns. Fit one RieszDML for each outcome.")
        vectors = (
            as_pandas(each).to_numpy() if each is not as_pandas(each) else each
            for each in (T, Y, sample_weight, groups)
        )
        return cls(_confounders(X, W, len(Y)), *vectors)

    def resampled(self, rows: Array) -> "Inputs":
        """Copies of one row make up a cluster, so that cross-fitting keeps them in one fold."""
        given = (getattr(self, field.name) for field in fields(self)[:-1])
        taken = (
            each if each is None else each.iloc[rows] if hasattr(each, "iloc") else np.asarray(each)[rows]
            for each in given
        )
        return Inputs(*taken, groups=rows)  # type: ignore[misc]


def read_arms(
    T: Any, discrete: bool | str, treatment_value: Any = None, control_value: Any = None
) -> Treatment:
    """Unless `discrete` says, numbers that are not whole are a dose."""
    check_names("discrete_treatment", [discrete], (True, False, "auto"))
    kind, values = {True: "discrete", False: "continuous", "auto": "auto"}[discrete], np.asarray(as_pandas(T))
    is_category = isinstance(getattr(T, "dtype", None), pd.CategoricalDtype)
    if kind == "auto" and values.dtype.kind == "f" and not is_category and (values % 1 > 0).any():
        kind = "continuous"
    if values.ndim == 2 and values.shape[1] > 1:
        raise DataError(
            f"T has {values.shape[1]} columns. Combine them into one treatment, with an arm for each "
            "combination."
        )
    return read_sample(np.empty((len(T), 0)), T, None, treatment_value, control_value, kind).treatment


def as_binary(Y: Any) -> Any:
    """An outcome of two labels as 0 and 1, in their sorted order."""
    codes, labels = group_labels(aligned(Y, "outcome", len(Y), None))
    if len(labels) > 2:
        raise DataError(
            f"With discrete_outcome=True, Y must have two values, and not {listing(map(repr, labels))}."
        )
    return like(
        Y,
        np.where(codes < 0, np.nan, codes) if len(labels) == 2 else numbers_of(np.ravel(Y), "The outcome"),
        True,
    )


def like(given: Any, values: Array, keep_index: bool = False) -> Any:
    """`values`, with the shape and the name of `given`."""
    table = as_pandas(given)
    index = (
        getattr(given, "index", None) if keep_index and isinstance(given, pd.DataFrame | pd.Series) else None
    )
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(values, index, table.columns)
    return (
        pd.Series(values, index, name=table.name)
        if isinstance(table, pd.Series)
        else values.reshape(np.shape(table))
    )


class Modifiers:
    """Turns X into numbers: dates into days, and a category into an indicator for each level but the first.

    A category of two numbers stays those numbers, as in EconML. Otherwise an array could not say whether it
    holds the levels or the indicator.
    """

    def __init__(self, X: Any) -> None:
        table = as_pandas(X)
        table = table.to_frame() if isinstance(table, pd.Series) else table
        self.names, self.schema = list(table.columns) if isinstance(table, pd.DataFrame) else None, None
        self._pairs = [name for name in self.names or () if _is_pair(table[name])]
        if self.names and any(each.kind not in "biuf" for each in self._numbered(table).dtypes):
            self.schema = read_covariates(self._numbered(table)).schema

    def _numbered(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[self.names].astype(dict.fromkeys(self._pairs, float))

    @property
    def _firsts(self) -> list[Any]:
        return [
            each.names[0] for each in getattr(self.schema, "columns", ()) if isinstance(each, Categorical)
        ]

    def transform(self, X: Any) -> Any:
        """What is already numbers in the order of the fit stays as it is."""
        if self.names is None or X is None or np.isscalar(X):
            return X
        table = as_pandas(X)
        table = table.to_frame() if isinstance(table, pd.Series) and self.names == [table.name] else table
        if not hasattr(table, "iloc") and np.shape(table)[1:] == (len(self.names),):
            is_as_wide = self.schema is None or len(self.schema.names) - len(self._firsts) == len(self.names)
            if not (is_as_wide and np.asarray(table).dtype.kind in "biuf"):  # It is not yet encoded.
                table = pd.DataFrame(table, columns=self.names).infer_objects()
        if not isinstance(table, pd.DataFrame) or set(table) != set(self.names):
            return X
        if self.schema is None:
            return self._numbered(table)
        encoded = self.schema.encode(self._numbered(table))
        return pd.DataFrame(encoded.values + encoded.origin, table.index, list(map(str, encoded.names))).drop(
            columns=self._firsts
        )


def numeric_modifiers(X: Any) -> Any:
    """For EconML's own learners, which would read a category's codes as amounts."""
    modifiers = Modifiers(X)
    if modifiers.schema is not None:
        names = [
            repr(name) for name, kind in pd.DataFrame(as_pandas(X)).dtypes.items() if kind.kind not in "biuf"
        ]
        raise DataError(
            f"X must be numbers, unlike {listing(names)}. Use pd.get_dummies(X, drop_first=True), or "
            "move them to W."
        )
    return modifiers.transform(X)


def _is_pair(column: Any) -> bool:
    return (
        isinstance(column, pd.Series)
        and column.dtype.kind == "O"
        and column.nunique() <= 2
        and pd.to_numeric(column.drop_duplicates().astype(object), errors="coerce").notna().all()
    )


def check_in_step(**inputs: Any) -> None:
    """EconML matches rows by position, whatever their indexes say."""
    inputs = {
        name: each if each is None or as_pandas(each) is each else as_pandas(each).to_numpy()
        for name, each in inputs.items()
    }
    rows = len(inputs["Y"])
    for name, each in inputs.items():
        if each is not None and np.shape(each)[0] != rows:
            raise DataError(
                f"{name} has {np.shape(each)[0]:,} rows but Y has {rows:,}. Take both from one table."
            )
    common_index({f"input {name}": each for name, each in inputs.items()})


def _confounders(X: Any, W: Any, rows: int) -> Any:
    """X and W side by side. A column that both frames have appears once, as W has it."""
    tables = {name: as_pandas(table) for name, table in (("X", X), ("W", W)) if table is not None}
    if len(tables) < 2:
        return next(iter(tables.values()), np.empty((rows, 0)))
    frames = [table for table in tables.values() if isinstance(table, pd.DataFrame | pd.Series)]
    if not frames:
        return np.column_stack(list(tables.values()))
    left, right = (
        pd.DataFrame(table).set_axis(frames[0].index)
        if hasattr(table, "iloc")
        else pd.DataFrame(np.asarray(table), frames[0].index).add_prefix(name)
        for name, table in tables.items()
    )
    shared = [name for name in right if name in left and _is_same(right[name], left[name])]
    own = right.drop(columns=shared).rename(columns=lambda name: f"W {name}" if name in left else name)
    return pd.concat([right[name] if name in shared else left[name] for name in left] + [own], axis=1)


def _is_same(given: pd.Series, numbers: pd.Series) -> bool:
    found = as_numbers(given, f"Covariate {given.name!r}")
    return found is not None and np.array_equal(found, numbers)


class ArmEncoder:
    """Stands in for EconML's one-hot encoder, which takes numeric arms only in ascending order."""

    def __init__(self, treatment: Treatment, categories: Any) -> None:
        self.treatment = replace(treatment, codes=treatment.codes[:0])
        self.order = (
            np.arange(len(treatment.labels)) if isinstance(categories, str) else treatment.encode(categories)
        )
        if sorted(self.order) != list(range(len(treatment.labels))):
            raise DataError(
                f"categories must list each of the treatment's values once: "
                f"{listing(map(repr, treatment.labels))}."
            )
        self.categories_: list[list[Any]] = [[treatment.labels[arm] for arm in self.order]]

    def transform(self, T: Any) -> Array:
        return (self.treatment.encode(T)[:, None] == self.order[1:]).astype(float)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        (name,) = ["T0"] if input_features is None else input_features
        return np.array([f"{name}_{label}" for label in self.categories_[0][1:]], dtype=object)
