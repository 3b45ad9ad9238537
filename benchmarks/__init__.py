"""Long simulations and timings. Run each as `python -m benchmarks.<name>` from the repository's root."""
