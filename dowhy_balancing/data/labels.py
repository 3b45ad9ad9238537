"""Labels as people type them: what counts as the same label, as a truth value, or as a number."""

import re
import unicodedata
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array

_TRUTH = {"yes": 1, "true": 1, "no": 0, "false": 0}
_NUMBER = re.compile(r"[-+−(]?\s?[$€£¥₹]?\s?[-+−]?[.,]?\d[\d.,' ]*(e[-+]?\d+)?\s?[$€£¥₹%]?\)?")
_WHOLE = re.compile(r"-?\d+(\.0)?")
#: More whole numbers than this, held as text, are more likely a measurement than the codes of a category.
_MOST_CODES = 20
_DATE = re.compile(r"\d{1,4}[-/.](\d{1,2}|[a-z]{3})[-/.]\d{1,4}([ t]\d.*)?")


def key_of(label: Hashable) -> Hashable:
    """The form in which labels are compared: without case or stray spaces, and with yes/no as 1/0."""
    if isinstance(label, tuple):
        return tuple(map(key_of, label))
    if not isinstance(label, str):
        return label.item() if isinstance(label, np.number | np.bool_) else label
    text = " ".join(unicodedata.normalize("NFC", label).split()).casefold()
    return _TRUTH.get(text, text)


def level_key(level: Hashable) -> Hashable:
    """The same, where a code is one level as text and as a number, and a gap is the level "missing"."""
    key: Any = "missing" if pd.isna(level) is True else key_of(level)
    try:
        return float(key)
    except (TypeError, ValueError):
        return key


def looks_like_number(label: Hashable) -> bool:
    if isinstance(label, str):
        return _NUMBER.fullmatch(" ".join(label.split()).casefold()) is not None
    return isinstance(label, Real) and not isinstance(label, bool)


def are_codes(numbers: list[Hashable]) -> bool:
    """Whether labels that look like numbers are whole, and either few or padded with zeros."""
    texts = [str(each).strip() for each in numbers]
    padded = any(re.fullmatch(r"0\d+", text) for text in texts)
    return (padded or len(texts) <= _MOST_CODES) and all(map(_WHOLE.fullmatch, texts))


def looks_like_date(key: Hashable) -> bool:
    return isinstance(key, str) and _DATE.fullmatch(key) is not None


def group_labels(column: pd.Series | Array) -> tuple[Array, list[Hashable]]:
    """A code for each row (−1 where it is missing or blank), and a label for each code.

    Codes follow a categorical's own order and are sorted otherwise, so the order of rows has no say.
    """
    codes, found = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    spellings = [label.strip() if isinstance(label, str) else label for label in found.tolist()]
    keys = [key_of(label) for label in spellings]
    labels: dict[Hashable, Hashable] = {}
    for key, label in zip(keys, spellings, strict=True):
        if key != "":
            labels[key] = min(labels[key], label, key=str) if key in labels else label
    order = list(labels)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        order.sort(key=lambda key: (0, key) if isinstance(key, Real) else (1, str(key)))
    position = {key: code for code, key in enumerate(order)}
    recode = np.array([position.get(key, -1) for key in keys] + [-1])
    return recode[codes], [labels[key] for key in order]
