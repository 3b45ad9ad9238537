"""Estimates, their covariance and their intervals. Nothing here knows about weights."""
