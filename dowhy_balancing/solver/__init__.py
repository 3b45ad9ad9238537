"""The dual balancing problem and its solver. Everything here works on arrays alone."""

from .dispersions import Capped, Dispersion, Entropy, Floored, Logistic, NonNegative, Overlap, Quadratic
from .norms import NormPenalty
from .penalties import Penalty
from .problem import DenseDesign, Design, Problem, Solution
from .working_set import solve, solve_path

__all__ = [
    "Capped",
    "DenseDesign",
    "Design",
    "Dispersion",
    "Entropy",
    "Floored",
    "Logistic",
    "NonNegative",
    "NormPenalty",
    "Overlap",
    "Penalty",
    "Problem",
    "Quadratic",
    "Solution",
    "solve",
    "solve_path",
]
