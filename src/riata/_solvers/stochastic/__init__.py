"""Proximal stochastic gradient descent, on a whole matrix or on a stream of rows."""
