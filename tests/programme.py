"""The optimum for a loss with a kink, from linear programmes that SciPy's HiGHS solves.

The lasso is one such programme. Squares and norms are approached from below by tangents, which are
added where the last solution lay (Kelley, 1960). A norm t is split as w_j^2 <= s_j t with
sum(s) <= t, so that each tangent concerns one coefficient, and a few rounds are enough.
"""

import numpy as np
from scipy import optimize, sparse

TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
NAMES = "level", "w", "over", "under", "size", "half_square", "share", "norm"


class Programme:
    """Of an `Oracle`, whose rows cost `high` for each unit under the kink, and `low` over it."""

    def __init__(self, oracle, kinks, low, high):
        self.oracle, (q, p), n = oracle, oracle.shape, len(oracle.X)
        self.block = np.unique(oracle.block, return_inverse=True)[1].ravel()
        self.members = sparse.csr_array((np.ones(q * p), (np.arange(q * p), self.block)))
        n_blocks, one = self.members.shape[1], sparse.eye_array(q * p)
        self.widths = dict(
            zip(NAMES, [q, q * p, n * q, n * q, *[q * p] * 3, n_blocks], strict=True)
        )
        l1, l2 = oracle.l1 * oracle.units, np.broadcast_to(oracle.l2 * oracle.units**2, (q, p))
        self.units = np.tile(oracle.units, q)
        by_norm = np.bincount(self.block, (oracle.l1 * oracle.joint).ravel()) / np.bincount(
            self.block
        )
        weights = oracle.weights[:, None] * np.ones(q)
        self.costs = self.vector(
            0, over=(weights * high).T, under=-(weights * low).T, size=l1 * oracle.own,
            half_square=l2, norm=by_norm,
        )  # fmt: skip
        free = np.inf if oracle.fit_intercept else 0
        self.bounds = np.c_[
            self.vector(0, level=-free, w=oracle.lower),
            self.vector(np.inf, level=free, w=oracle.upper),
        ]
        each, rows = sparse.eye_array(q), sparse.eye_array(n * q)
        self.equations = self.matrix(
            level=sparse.kron(each, np.ones((n, 1))), w=sparse.kron(each, oracle.centred),
            over=rows, under=-rows,
        )  # fmt: skip
        self.kinks = (kinks - oracle.offset).T.ravel()
        self.limits = [  # each is at most 0
            self.matrix(w=one, size=-one),
            self.matrix(w=-one, size=-one),
            self.matrix(size=sparse.diags_array(self.units), norm=-self.members),
            self.matrix(share=self.members.T, norm=-sparse.eye_array(n_blocks)),
        ]
        self.ends = [np.zeros(each.shape[0]) for each in self.limits]

    def vector(self, default, **parts):
        return np.concatenate(
            [
                np.ones(width) * np.ravel(parts.get(name, default))
                for name, width in self.widths.items()
            ]
        )

    def matrix(self, **parts):
        height = next(iter(parts.values())).shape[0]
        empty = {name: sparse.csr_array((height, width)) for name, width in self.widths.items()}
        return sparse.hstack(list((empty | parts).values()))

    def add_tangents(self, w):
        diagonal, one = sparse.diags_array, sparse.eye_array(len(w))
        scaled = np.abs(w) * self.units
        ratio = scaled / np.maximum(np.sqrt(np.bincount(self.block, scaled**2))[self.block], 1e-300)
        by_norm = -diagonal(ratio**2) @ self.members
        self.limits += [
            self.matrix(size=diagonal(np.abs(w)), half_square=-one).tocsr()[w != 0],
            self.matrix(size=diagonal(2 * ratio * self.units), norm=by_norm, share=-one).tocsr()[
                w != 0
            ],
        ]
        self.ends += [w[w != 0] ** 2 / 2, np.zeros(np.count_nonzero(w))]

    def solve(self, rounds, precision=1e-8):
        """The coefficients, and eta at the means of X. None if HiGHS fails on badly scaled X."""
        oracle, (q, p), best, least = self.oracle, self.oracle.shape, None, np.inf
        for _ in range(rounds):
            result = optimize.linprog(
                self.costs, sparse.vstack(self.limits), np.concatenate(self.ends), self.equations,
                self.kinks, self.bounds, options=TOLERANCES,
            )  # fmt: skip
            if not result.success:
                break
            level, coef = result.x[:q], result.x[q : q + q * p].reshape(q, p)
            coef = np.clip(coef, oracle.lower, oracle.upper)
            if (value := oracle.objective(coef, level - coef @ oracle.means)) < least:
                best, least = (coef, level), value
            if least - result.fun <= precision * oracle.null_objective:
                break
            self.add_tangents(coef.ravel())
        return best
