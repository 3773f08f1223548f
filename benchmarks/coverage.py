"""Simulations of `infer`'s coverage and of `stability_selection`'s bound.

    python benchmarks/coverage.py infer --runs 1000
    python benchmarks/coverage.py stability --runs 200

Run k has the seed k. docs/inference.md describes the designs and has the results.
"""

import argparse
from itertools import product

import numpy as np
from scipy import signal, special, stats

import riata

LOSSES = ("squared", "logistic", "poisson")
EFFECT = 0.5
CLUSTER_SIZE = 5

# The controls' coefficients in the treatment, and in the linear predictor of y.
DECAYING = 1 / np.arange(1, 101) ** 2
CONFOUNDING = {
    "decaying": (0.8 * DECAYING, 0.5 * DECAYING),
    "lopsided": (np.repeat([0.4, 0.05], 3), np.repeat([0.05, 0.25], 3)),
    "binary": (1.2 * DECAYING, 0.5 * DECAYING),
    "faint": (np.full(10, 0.1), np.full(10, 0.1)),
}


def normal(rng, shape, is_clustered):
    """Standard normal values, of whose variance a cluster may share half."""
    own = rng.standard_normal(shape)
    if not is_clustered:
        return own
    shared = rng.standard_normal((len(own) // CLUSTER_SIZE, *own.shape[1:]))
    return (own + shared.repeat(CLUSTER_SIZE, axis=0)) / np.sqrt(2)


def correlated(rng, n, p, correlation, is_clustered=False):
    """Columns j and k have the correlation `correlation ** abs(j - k)`."""
    fresh, share = normal(rng, (n, p), is_clustered), np.sqrt(1 - correlation**2)
    fresh[:, 0] /= share
    return signal.lfilter([share], [1, -correlation], fresh, axis=1)


def response(rng, loss, eta, spread, is_clustered=False):
    """Whatever the `spread` and the clusters, the mean of y is that of the model."""
    noise = normal(rng, len(eta), is_clustered)
    if loss == "squared":
        return eta + spread * noise
    if loss == "logistic":
        return special.ndtr(noise) < special.expit(eta)
    return rng.poisson(np.exp(eta + spread * noise / 2 - spread**2 / 8))


def confounded(seed, design, loss, is_clustered, n=300, p=400):
    """X with the treatment in its first column, y, and the clusters."""
    rng, (in_treatment, in_y) = np.random.default_rng(seed), CONFOUNDING[design]
    controls, noise = correlated(rng, n, p, 0.5, is_clustered), normal(rng, n, is_clustered)
    index = controls[:, : len(in_treatment)] @ in_treatment
    if design == "binary":
        treatment = 1.0 * (special.ndtr(noise) < special.expit(index))
    else:
        treatment = index + noise * np.sqrt((1 + controls[:, 0] ** 2) / 4)
    eta = EFFECT * treatment + controls[:, : len(in_y)] @ in_y
    spread = 0.5 + np.minimum(np.abs(treatment), 1.5)
    y = response(rng, loss, eta, spread, is_clustered)
    clusters = np.arange(n) // CLUSTER_SIZE if is_clustered else None
    return np.column_stack([treatment, controls]), y, clusters


def coverage(seeds, design, loss, is_clustered, **sizes):
    """The share of 95% intervals that hold the effect: of `infer`, and with no controls."""
    covered = []
    for seed in seeds:
        X, y, clusters = confounded(seed, design, loss, is_clustered, **sizes)
        results = (riata.infer(each, y, 0, loss=loss, groups=clusters) for each in (X, X[:, :1]))
        covered.append([r.interval[0, 0] <= EFFECT <= r.interval[0, 1] for r in results])
    return np.mean(covered, axis=0)


def selections(seeds, correlation, loss, is_clustered, n=200, p=400, **options):
    """For each run, the numbers of false and of true features in the support. Five are true."""
    counts = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        X = correlated(rng, n, p, correlation, is_clustered)
        true = rng.choice(p, 5, replace=False)
        eta = X[:, true] @ rng.choice([-1, 1], 5) * (1.0 if loss == "logistic" else 0.5)
        y = response(rng, loss, eta, 0.5 + np.minimum(np.abs(eta), 1.5), is_clustered)
        clusters = np.arange(n) // CLUSTER_SIZE if is_clustered else None
        result = riata.stability_selection(X, y, loss=loss, groups=clusters, **options)
        is_true = np.isin(result.support, true)
        counts.append([np.sum(~is_true), np.sum(is_true)])
    return np.array(counts)


def report_infer(seeds, **sizes):
    print("design    loss      clusters  coverage  with no controls")
    for design, loss, is_clustered in product(CONFOUNDING, LOSSES, (False, True)):
        full, naive = coverage(seeds, design, loss, is_clustered, **sizes)
        print(f"{design:10}{loss:10}{is_clustered!s:10}{full:<10.1%}{naive:.1%}", flush=True)


def report_stability(seeds, **sizes):
    print("correlation  loss      clusters  false (bound 1)  true (of 5)")
    cases = [*product((0, 0.5, 0.9), LOSSES, [False]), (0.5, "squared", True)]
    for correlation, loss, is_clustered in cases:
        false, true = selections(seeds, correlation, loss, is_clustered, **sizes).T
        counts = f"{false.mean():.2f} +/- {stats.sem(false):<8.2f}{true.mean():.2f}"
        print(f"{correlation:<13}{loss:10}{is_clustered!s:10}{counts}", flush=True)


if __name__ == "__main__":
    reports = {"infer": report_infer, "stability": report_stability}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("function", choices=reports)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--shape", type=int, nargs=2, default=(), metavar=("N", "P"))
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    reports[given.function](seeds, **dict(zip("np", given.shape, strict=False)))
