"""The public functions, and `Solver`."""
