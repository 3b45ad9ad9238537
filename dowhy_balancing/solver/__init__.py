"""The dual balancing problem and its solver. Everything here works on arrays alone."""

from .dispersions import Dispersion, Entropy, Logistic, NonNegative
from .penalties import Penalty
from .problem import DenseDesign, Design, Problem, Solution
from .working_set import solve

__all__ = [
    "DenseDesign",
    "Design",
    "Dispersion",
    "Entropy",
    "Logistic",
    "NonNegative",
    "Penalty",
    "Problem",
    "Solution",
    "solve",
]
