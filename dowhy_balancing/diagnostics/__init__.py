"""Diagnostics of weights, whoever made them."""

from .balance import balance_table, standardised_differences

__all__ = ["balance_table", "standardised_differences"]
