"""From the user's frames and arrays to checked numeric columns. Nothing else knows about dtypes."""

from .chunks import chunks
from .covariates import Covariates
from .inputs import read_sample
from .moments import Moments
from .population import Population
from .reading import read_covariates
from .sample import Sample, TreatedSample
from .treatment import Treatment

__all__ = [
    "Covariates",
    "Moments",
    "Population",
    "Sample",
    "TreatedSample",
    "Treatment",
    "chunks",
    "read_covariates",
    "read_sample",
]
