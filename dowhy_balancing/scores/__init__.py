"""Deconfounding scores and overlap divergence (Clivio and others, 2026)."""

from .direction import direction_weights
from .divergence import confounding_bias, efficiency_bound, overlap_divergence
from .gaussian import gaussian_overlap_divergence
from .score import DeconfoundingScore

__all__ = [
    "DeconfoundingScore",
    "confounding_bias",
    "direction_weights",
    "efficiency_bound",
    "gaussian_overlap_divergence",
    "overlap_divergence",
]
