"""The chain rule for weights that are found in stages, each balanced to the weights of the stage before."""

from .._types import Array


def carried_back(scores: Array, fitted: Array, factors: Array) -> Array:
    """The scores whose mean under one stage's weights behaves as that of `scores` does under the next's.

    The next stage multiplies each weight by `factors`, which are zero for rows that leave. `fitted` is the
    regression of `scores` on what it balances. This is the augmentation of Robins, Rotnitzky and Zhao (1994).
    """
    return fitted + factors * (scores - fitted)
