"""Estimands: for whom an effect is wanted, and which contrast."""

from .average import ATC, ATE, ATO, ATT, ArmMean, Estimand, resolve_target

__all__ = ["ATC", "ATE", "ATO", "ATT", "ArmMean", "Estimand", "resolve_target"]
