"""Regressions that choose their own terms. They see arrays only."""
