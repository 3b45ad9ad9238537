"""Diagnostics of weights, whoever made them."""
