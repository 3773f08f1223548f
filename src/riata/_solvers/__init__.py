"""The choice of method, and the solvers that are not the engine."""
