"""From the user's frames and arrays to checked numeric columns. Nothing else knows about dtypes."""

from .covariates import Covariates, read_covariates
from .moments import Moments, chunks, measure
from .population import Population
from .sample import Sample, read_sample
from .treatment import Treatment

__all__ = [
    "Covariates",
    "Moments",
    "Population",
    "Sample",
    "Treatment",
    "chunks",
    "measure",
    "read_covariates",
    "read_sample",
]
