"""The graphical lasso: a sparse inverse of a covariance matrix S. It minimises

    trace(S P) - log det P + alpha * sum(|P_ij| for i != j).

Its dual is to maximise log det W, with W within alpha of S off the diagonal. The best column j of
W is W b, where b solves a lasso on the Gram matrix W without feature j (Friedman, Hastie and
Tibshirani, 2008). Here one call solves the lassos of all columns, and W steps towards their
answers. numba_graphical_lasso.py takes the columns in turn, which needs fewer sweeps.
"""

import numpy as np
from scipy.linalg import lapack

import riata


def graphical_lasso(S, alpha, tol=1e-4, max_sweeps=1000):
    """W and P, once their duality gap is within `tol`."""
    identity, variances = np.eye(len(S)), S.diagonal()
    radius, without_itself = alpha * (1 - identity), np.where(identity, np.inf, 1)
    lowest, highest = S - radius, S + radius
    share = alpha / np.abs(S * (1 - identity)).max(initial=alpha)
    W = (1 - share) * S + share * np.diag(variances)  # feasible, and positive definite
    coefs, last, length, dual, before = None, None, 1.0, log_det(W), -np.inf
    for _ in range(max_sweeps):
        solver = riata.Solver.from_gram(W, n_threads=1)
        coefs = solver.solve(S, alpha, coefs, penalty_factor=without_itself).coef
        columns = coefs @ W
        if dual - before <= tol:  # until then, the gap is not worth computing
            P = symmetric((identity - coefs) / (variances - np.vecdot(columns, coefs))[:, None])
            if np.vdot(S, P) + np.vdot(radius, np.abs(P)) - log_det(P) - dual - len(S) <= tol:
                return W, P
        np.fill_diagonal(columns, variances)
        direction = symmetric(columns) - W
        if last is not None:  # the step length of Barzilai and Borwein (1988)
            moved, change = W - last[0], last[1] - direction
            length = np.clip(np.vdot(moved, change) / np.vdot(change, change), 0.1, 10)
        last, before = (W, direction), dual
        while True:
            W = np.clip(last[0] + length * direction, lowest, highest)
            dual = log_det(W)
            if dual >= before - 1e-9:
                break
            length /= 2
    raise RuntimeError("the graphical lasso did not converge")


def symmetric(matrix):
    return (matrix + matrix.T) / 2


def log_det(matrix):
    """Minus infinity, unless the matrix is positive definite."""
    factor, failed = lapack.dpotrf(matrix, clean=False)
    return -np.inf if failed else 2 * np.log(factor.diagonal()).sum()


if __name__ == "__main__":
    chain = np.random.default_rng(0).standard_normal((1000, 30))
    for j in range(1, 30):  # each variable depends on the one before
        chain[:, j] += 0.5 * chain[:, j - 1]
    _, P = graphical_lasso(np.corrcoef(chain.T), alpha=0.2)
    print(f"{np.count_nonzero(np.triu(P, 1))} edges, of which", end=" ")
    print(f"{np.count_nonzero(P.diagonal(1))} are among the chain's 29")
