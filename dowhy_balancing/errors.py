"""The two errors that the package raises, and the warning it gives."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from difflib import get_close_matches

#: The least similarity of a slip of the keys. Names of other things, such as "rate_ratio" beside
#: "risk_ratio", fall below it.
_TYPO = 0.81


class DataError(ValueError):
    """The input cannot be read as it stands.

    The message names the column, the cause and the remedy.

    Examples
    --------
    >>> from dowhy_balancing import BalancingWeights, DataError
    >>> try:
    ...     BalancingWeights("entropy").fit([[0.0], [1.0], [2.0], [3.0]], [1, 1, 1, 1])
    ... except DataError:
    ...     print("Every row is treated.")
    Every row is treated.
    """


class BalanceError(ValueError):
    """No acceptable weights exist for this target.

    Attributes
    ----------
    covariates : list
        The covariates at fault, worst first.
    attainable_tolerance : float
        A ``tolerance`` that weights can meet: the smallest there is, rounded up.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalanceError, BalancingWeights
    >>> X = pd.DataFrame({"age": np.arange(20.0, 80.0)})
    >>> try:
    ...     BalancingWeights("entropy").fit(X, np.arange(60) > 40)
    ... except BalanceError as error:
    ...     print(error.covariates)
    ['age']
    """

    def __init__(
        self, message: str, covariates: Sequence[Hashable] = (), attainable_tolerance: float = float("inf")
    ) -> None:
        super().__init__(message)
        self.covariates = list(covariates)
        self.attainable_tolerance = attainable_tolerance


class BalanceWarning(UserWarning):
    """A resample or a fold could not be balanced, or a subgroup could not and is left blank.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalanceWarning, BalancingWeights
    >>> import warnings
    >>> X = np.arange(60.0)[:, None]
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", BalanceWarning)
    ...     fit = BalancingWeights("entropy").fit(X, X[:, 0] > 40, relax=True)
    >>> caught[0].category.__name__, fit.relaxed_
    ('BalanceWarning', True)
    """


RELAXED = "A resample or a fold could not be balanced, and uses its closest balance."
RELAXED_DRAWS = "{} of {} bootstrap draws could not be balanced, and use their closest balance."


def unknown_name(kind: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that is not among the known ones, with the nearest as a suggestion."""
    names = [str(each) for each in known]
    nearest = [
        *(
            match
            for each in (str(name).lower(), str(name))
            for match in get_close_matches(each, names, 1, _TYPO)
        )
    ]
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {kind} {name!r}.{suggestion} Choose from {listing(names, most=20)}."


def check_names(kind: str, names: Iterable[object], known: Collection[object]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(unknown_name(kind, name, known))


def listing(items: Iterable[object], most: int = 6) -> str:
    """Items joined for a message, cut short where there are many."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
