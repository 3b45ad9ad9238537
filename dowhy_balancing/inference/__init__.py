"""From weights and an outcome to an estimate with an interval."""
