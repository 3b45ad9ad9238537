"""Estimators and nuisance models for EconML. They adapt the core, and hold no statistics of their own."""

from ..propensity import BalancingPropensity
from .deconfounded import DeconfoundedDML, DeconfoundedDRLearner
from .riesz_dml import RieszDML

__all__ = ["BalancingPropensity", "DeconfoundedDML", "DeconfoundedDRLearner", "RieszDML"]
