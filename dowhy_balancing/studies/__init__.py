"""Kinds of study that are built from weights and moments."""
