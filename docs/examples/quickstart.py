"""Find the 20 features that matter among a million, with a proof that each fit is optimal."""

import time

import numpy as np
from scipy import sparse

import riata

rng = np.random.default_rng(0)
n_rows, n_features, per_row = 20_000, 1_000_000, 200

# As in text, a few features are common and most are rare.
rows = np.arange(n_rows).repeat(per_row)
columns = (n_features ** rng.random(len(rows))).astype(int) - 1
X = sparse.csc_array((rng.standard_normal(len(rows)), (rows, columns)), (n_rows, n_features))
relevant = rng.choice(np.arange(100, 1000), 20, replace=False)
y = X[:, relevant] @ rng.choice([-2.0, 2.0], 20) + rng.standard_normal(n_rows)
print(f"X has {n_rows:,} rows, {n_features:,} features and {X.nnz:,} non-zeros")

start = time.perf_counter()
path = riata.path(X, y, eps=0.02)
print(f"A lasso path of {len(path)} alphas took {time.perf_counter() - start:.2f} s")

start = time.perf_counter()
cv = riata.cross_validate(X, y, alphas=path.alphas)
print(f"Five-fold cross-validation and the refit took {time.perf_counter() - start:.2f} s")

fit = cv.best_1se  # the simplest model whose error is within one standard error of the least
found = np.isin([feature for feature, _ in fit.top(20)], relevant).sum()
print(f"At alpha={fit.alpha:.3g} there are {len(fit.support)} features in the model")
print(f"The 20 largest include {found} of the 20 that matter")
print(f"Certificate: the objective, {fit.objective:.6f}, is within {fit.dual_gap:.1e} of the best")
