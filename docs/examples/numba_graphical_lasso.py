"""Calls riata from numba: the graphical lasso of Friedman, Hastie and Tibshirani (2008).

graphical_lasso.py states the problem. Here each column of W is replaced in turn, so every lasso
has a Gram matrix of its own, and the loop over them runs without Python.
"""

import numba
import numpy as np

from riata import cython_api

solve_with_gram = cython_api.ctypes_function("solve_with_gram")


@numba.njit(nogil=True)
def sweep(solver, S, alpha, W, coefs):
    """Update each row and column of W in place."""
    result = np.zeros(1, cython_api.RESULT)
    for j in range(len(S)):
        # A feature that is uncorrelated with y and with all others stays out of the lasso.
        xy, variance, coef = S[j].copy(), S[j, j], coefs[j]
        xy[j] = W[j] = W[:, j] = 0
        W[j, j] = variance
        status = solve_with_gram(
            solver, W.ctypes, xy.ctypes, variance, alpha, coef.ctypes, result.ctypes
        )
        if status != 0:
            raise RuntimeError("a lasso has failed")
        column = np.zeros(len(S))
        for k in np.flatnonzero(coef):
            column += coef[k] * W[k]
        column[j] = variance
        W[j] = W[:, j] = column


def graphical_lasso(S, alpha, tol=1e-4, max_sweeps=1000):
    """W and its sparse inverse P, once their duality gap is within `tol`."""
    S, identity = np.ascontiguousarray(S, float), np.eye(len(S))
    share = alpha / np.abs(S * (1 - identity)).max(initial=alpha)
    W = (1 - share) * S + share * S * identity  # feasible, and positive definite
    handle, coefs = cython_api.Handle.from_gram(W), np.zeros_like(S)
    for _ in range(max_sweeps):
        sweep(handle.address, S, alpha, W, coefs)
        P = (identity - coefs) / (S.diagonal() - np.vecdot(W, coefs))[:, None]
        P = (P + P.T) / 2
        sign, log_det = np.linalg.slogdet(P @ W)
        penalty = alpha * (np.abs(P).sum() - P.trace())
        if sign > 0 and np.vdot(S, P) + penalty - log_det - len(S) <= tol:
            return W, P
    raise RuntimeError("the graphical lasso did not converge")


if __name__ == "__main__":
    chain = np.random.default_rng(0).standard_normal((1000, 30))
    for j in range(1, 30):  # each variable depends on the one before
        chain[:, j] += 0.5 * chain[:, j - 1]
    _, P = graphical_lasso(np.corrcoef(chain.T), alpha=0.2)
    print(f"{np.count_nonzero(np.triu(P, 1))} edges, of which", end=" ")
    print(f"{np.count_nonzero(P.diagonal(1))} are among the chain's 29")
