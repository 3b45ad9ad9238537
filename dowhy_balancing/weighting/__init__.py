"""Puts data, features, an estimand and the solver together. `BalancingWeights` is its public face."""
