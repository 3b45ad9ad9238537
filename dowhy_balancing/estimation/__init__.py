"""From weights and an outcome to estimates: estimating equations, cross-fitting and the bootstrap."""
