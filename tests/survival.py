"""The Cox model by its definition, with a mask for each risk set, and random problems for it."""

import numpy as np
from oracle import Oracle
from problems import pick, random_blocks, random_design, random_options, random_signal
from scipy import special


class CoxOracle(Oracle):
    """Each event has a term, in which `counts` says how much of each row's risk there is."""

    def __init__(self, X, y, alpha, *, strata=0, ties="efron", **options):
        super().__init__(
            X, y[:, -1], alpha, **options | {"loss": "squared", "fit_intercept": False}
        )
        self.centred = self.X - np.median(self.X, axis=0)  # the loss ignores a shift
        start, stop = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -1), y[:, -2]
        strata, self.observed = np.broadcast_to(strata, len(y)), self.weights * y[:, -1]
        terms, self.infimum = [], 0
        for i in np.flatnonzero(self.observed):
            at_risk = (strata == strata[i]) & (start < stop[i]) & (stop >= stop[i])
            tied = at_risk & (stop == stop[i]) & (self.observed > 0)
            gone = tied[:i].sum() / tied.sum() * (ties == "efron")
            mass = self.weights[tied].mean()
            terms.append((stop[i], strata[i], mass, self.weights * (at_risk - gone * tied)))
            self.infimum += mass * np.log((1 - gone) * self.weights[tied].sum())
        self.times, self.strata, self.masses, self.counts = map(np.array, zip(*terms, strict=True))

    def shares(self, eta):
        """Of each row in each term, and the terms' log sums."""
        logs = np.where(self.counts > 0, eta, -np.inf) + np.log(self.counts + (self.counts == 0))
        return special.softmax(logs, axis=1), special.logsumexp(logs, axis=1)

    def loss(self, eta):
        eta = (eta + self.offset + 0 * self.y)[:, 0]
        eta = eta - np.median(eta)
        shares, sums = self.shares(eta)
        value = self.masses @ sums - self.observed @ eta - self.infimum
        return value, (self.masses @ shares - self.observed)[:, None]

    def curved(self, eta, k, columns):
        shares = self.shares((eta + self.offset)[:, 0])[0]
        term, row = np.nonzero(shares)
        roots = np.sqrt(self.masses[term] * shares[term, row])
        return roots[:, None] * (columns[row] - (shares @ columns)[term])

    def precise_objective(self, coef, intercept):
        """Term by term, since one huge entry of X would swamp a sum over the rows."""
        coef = np.reshape(coef, self.shape).astype(np.longdouble)
        eta = (self.X.astype(np.longdouble) @ coef.T + self.offset)[:, 0]
        ahead = np.where(self.counts > 0, eta - eta[self.observed > 0, None], -np.inf).astype(float)
        sums = special.logsumexp(ahead, axis=1, b=self.counts)
        # Tied events share their weight evenly among their terms, and this undoes that.
        tied = (self.times == self.times[:, None]) & (self.strata == self.strata[:, None])
        own = eta[self.observed > 0]
        own = (own - own[tied.argmax(axis=1)]).astype(float)
        uneven = (self.masses - self.observed[self.observed > 0]) @ own
        return self.masses @ sums + uneven - self.infimum + self.penalty(coef.astype(float))

    def survival(self, coef, eta, time, stratum=0):
        sums = self.shares(self.X @ coef + self.offset[:, 0])[1]
        passed = (self.times <= time) & (self.strata == stratum)
        return np.exp(-self.masses[passed] @ np.exp(eta - sums[passed]))


def concordance(y, eta, weights=1.0, strata=0):
    """Harrell's C, pair by pair."""
    weights, strata = (np.broadcast_to(each, len(y)) for each in (weights, strata))
    start, stop, event = y[:, 0] if y.shape[1] == 3 else -1, y[:, -2], y[:, -1] == 1
    time = stop[:, None]
    outlasts = ((stop > time) | ((stop == time) & ~event)) & (start < time)
    pairs = np.outer(weights * event, weights) * outlasts * (strata == strata[:, None])
    return np.sum(pairs * (1 + np.sign(eta[:, None] - eta))) / 2 / pairs.sum()


def random_survival(rng, signal):
    """y and its options, with or without ties, late entry and strata. Row 0 is an early event."""
    n, options = len(signal), {"loss": "cox", "ties": pick(rng, ["efron", "efron", "breslow"])}
    ranks = np.argsort(np.argsort(rng.exponential(np.exp(-signal))))
    stop = 1 + ranks // pick(rng, [1, 3, n // 4])
    start = np.floor(stop * rng.random(n) * (rng.random(n) < 0.6))
    y = np.c_[start, stop, rng.random(n) < pick(rng, [0.3, 0.7, 1])]
    y[:2] = [[0, 1, 1], [0, stop.max(), 0]]
    if rng.random() < 0.4:
        options["strata"] = np.append([0, 0], rng.integers(pick(rng, [2, 5]), size=n - 2))
    return y[:, rng.integers(2) :], options


def random_problem(shape, seed):
    """X, y, alpha and the options."""
    rng = np.random.default_rng([seed, *shape.encode()])
    values, X = random_design(rng, shape)
    y, options = random_survival(rng, random_signal(rng, values)[:, 0])
    options |= random_options(rng, *X.shape)
    if seed % 4 == 2:
        options = {k: v for k, v in options.items() if k not in ("bounds", "penalty_factor")}
        options |= random_blocks(rng, X.shape[1], "groups")
    if seed % 4 == 3:
        options = {k: v for k, v in options.items() if k != "bounds"} | {"l1_ratio": 0}
    if "sample_weight" in options:
        options["sample_weight"][:2] = 1
    if "penalty_factor" in options and shape != "large":  # few rows may leave no minimiser
        options["penalty_factor"] = np.maximum(options["penalty_factor"], 0.1)
    null = CoxOracle(X, y, 0, **options)
    largest = np.abs(null.loss(0)[1].T @ null.centred / null.units).max()
    return X, y, largest * 10 ** -rng.uniform(0, 1.5), options
