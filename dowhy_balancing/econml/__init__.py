"""Estimators and nuisance models for EconML. They adapt the core, and hold no statistics of their own."""

from .propensity import BalancingPropensity
from .riesz_dml import RieszDML

__all__ = ["BalancingPropensity", "RieszDML"]
