"""From weights and an outcome to an estimate with an interval."""

from .effect import Effect

__all__ = ["Effect"]
