"""What a fit returns: plain arrays and numbers, with the means to predict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from scipy import sparse

from riata._inputs.arrays import INTEGERS, count, dense_array
from riata._inputs.frames import row_index
from riata._inputs.options import refuse_others
from riata._kernels.types import Floats, Integers, Matrix
from riata._results.criteria import criterion_values
from riata._results.display import MOST_ROWS, coefficient_table, span, table
from riata._results.prediction import Model, lazy_for_dask
from riata._results.saving import Saveable
from riata._results.scoring import error_of
from riata._results.survival import Baseline
from riata._results.tables import fit_table, frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(Saveable):
    """What a `Fit` and a `Path` share. A path's predictions have alphas on their second axis."""

    model: Model
    baseline: Baseline | None

    @property
    def l1_ratio(self) -> float:
        return self.model.l1_ratio

    @property
    def loss(self) -> str:
        return self.model.loss

    @property
    def feature_names(self) -> list[Any] | None:
        """If X was a data frame: its columns, with `column=level` for each level of a category."""
        names = self.model.feature_names
        return None if names is None else list(names)

    @property
    def classes(self) -> Any:
        """The sorted labels, for a classifier."""
        return self.model.classes

    @property
    def huber_delta(self) -> Any:
        """The Huber loss's delta, or an array of them for several independent targets."""
        return self.model.parameter("huber_delta")

    @property
    def dispersion(self) -> Any:
        """The negative binomial's, or an array of them for several independent targets."""
        return self.model.parameter("dispersion")

    @property
    def quantile(self) -> Any:
        """The quantile loss's, or an array of them for several independent targets."""
        return self.model.parameter("quantile")

    @property
    def power(self) -> Any:
        """The Tweedie loss's, or an array of them for several independent targets."""
        return self.model.parameter("power")

    def predict_linear(
        self, X: Matrix, offset: Any = None, *, exposure: Any = None, unseen: str | None = None
    ) -> Floats:
        raise NotImplementedError

    @lazy_for_dask
    def predict(
        self, X: Matrix, offset: Any = None, *, exposure: Any = None, unseen: str | None = None
    ) -> Any:
        """Each row's mean, or its label. A fit that had an offset or exposure needs one.

        A frame's columns are found by name. `unseen`, as in `Solver`, is by default the fit's.
        """
        eta = self.predict_linear(X, offset, exposure=exposure, unseen=unseen)
        return self.model.family.predict(eta, self.classes)

    @lazy_for_dask
    def predict_proba(self, X: Matrix, offset: Any = None, *, unseen: str | None = None) -> Floats:
        """The probability of each of `classes`, on the last axis."""
        return self.model.family.probabilities(self.predict_linear(X, offset, unseen=unseen))

    def predict_survival(
        self,
        X: Matrix,
        times: Any,
        offset: Any = None,
        *,
        strata: Any = None,
        unseen: str | None = None,
    ) -> Floats:
        """Each row's chance of outlasting each of `times`, on the last axis.

        A fit that had an offset or strata needs them. One label stands for all rows.
        """
        if self.baseline is None:
            raise ValueError(f"loss={self.loss!r} gives no survival curves")
        eta = dense_array(self.predict_linear(X, offset, unseen=unseen))
        return self.baseline.survival(eta, times, strata)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The solution at one alpha.

    With a 2-D y, `coef` is targets x features, and `intercept`, `objective`, `null_objective`,
    `dual_gap`, `converged`, `n_iter`, `method` and `stop_reason` have one entry per target.

    Attributes:
        coef: The coefficients, in X's units. Those outside the support are exactly 0.
        alpha: The penalty's strength, or an array if each target has its own.
        objective: The weighted mean loss plus the penalty.
        null_objective: The objective with no features and the best intercept.
        dual_gap: A proven upper bound on `objective` less the least possible objective.
        converged: Whether `dual_gap <= 2 * tol * null_objective`.
        n_iter: The number of sweeps or gradient steps.
        method: The method that made the fit, by the name that `solver=` takes.
        stop_reason: "converged" if the fit keeps the whole promise. Otherwise "max_iter",
            "callback", "rounding", "stalled" or "no_minimiser". In a fit that was saved by
            riata 0.1, this and `method` are None.
    """

    coef: Floats
    intercept: Any
    alpha: Any
    objective: Any
    null_objective: Any
    dual_gap: Any
    converged: Any
    n_iter: Any
    model: Model
    method: Any = field(default=None, kw_only=True)
    stop_reason: Any = field(default=None, kw_only=True)
    baseline: Baseline | None = field(default=None, kw_only=True)

    @property
    def support(self) -> Integers:
        """The features that have a non-zero coefficient."""
        return np.flatnonzero(np.atleast_2d(self.coef).any(axis=0))

    @lazy_for_dask
    def predict_linear(
        self, X: Matrix, offset: Any = None, *, exposure: Any = None, unseen: str | None = None
    ) -> Floats:
        """`X @ coef.T + intercept + offset`. A fit that had an offset needs one."""
        eta = self.model.linear(
            X, np.atleast_2d(self.coef), self.intercept, offset, exposure, unseen
        )
        return eta[:, 0] if self.coef.ndim == 2 else eta[:, 0, 0]

    def score(self, X: Matrix, y: Any, scoring: Any = "deviance", **rows: Any) -> float:
        """The error on these rows, by any `scoring` of `cross_validate`. Lower is better.

        Args:
            **rows: Their `sample_weight`, `offset`, `exposure` and `strata`; and `unseen`.
        """
        offset, exposure, unseen = (rows.pop(key, None) for key in ("offset", "exposure", "unseen"))
        refuse_others("score", rows, ("sample_weight", "strata"))
        if self.baseline is not None:
            rows = self.baseline.options("score", rows)
        eta = dense_array(self.predict_linear(X, offset, exposure=exposure, unseen=unseen))
        return error_of(eta, self.model, y, scoring, rows, row_index(X))

    def table(self, *, feature_names: Any = None) -> Any:
        """A pandas frame with a row for each feature in the support.

        Its columns are `coef`; `effect`, per standard deviation, after `standardize=True`; and
        `ratio`, which is exp(coef), for a log or logit link. Several outputs make a second level.
        """
        return fit_table(self.model.named(feature_names), self.coef, self.support)

    def top(self, k: int = 10, *, feature_names: Any = None) -> list[tuple[Any, Any]]:
        """Up to k (feature, coefficient) pairs, largest first.

        After `standardize=True`, size is the coefficient times its column's standard deviation.
        A feature goes by its name in `feature_names` or in a data frame, and else by its number.
        """
        chosen = self._leading(count(k, "k", 0))
        names = self.model.named(feature_names).feature_names
        return [(j if names is None else names[j], self.coef[..., j].tolist()) for j in chosen]

    @property
    def _effects(self) -> Floats:
        """outputs x features, in the units that were penalised."""
        coefs, scales = np.atleast_2d(self.coef), self.model.scales
        return coefs if scales is None else coefs * scales

    def _leading(self, k: int) -> list[int]:
        support = self.support
        sizes = np.abs(self._effects[:, support]).max(axis=0)
        return [int(j) for j in support[np.argsort(-sizes, kind="stable")[:k]]]

    def plot(self, *, top: int = 20, feature_names: Any = None, ax: Axes | None = None) -> Axes:
        """Draw the `top` largest coefficients as bars. The arguments are as for `Path.plot`."""
        from riata._results.plots import plot_fit

        model, leading = self.model.named(feature_names), self._leading(count(top, "top"))
        return plot_fit(model, self.alpha, self._effects, leading, len(self.support), ax)

    def _repr_html_(self) -> str:
        leading, n_used = self._leading(MOST_ROWS), len(self.support)
        return table(
            self, *coefficient_table(self.model, self.coef, self.intercept, leading, n_used)
        )

    def __repr__(self) -> str:
        used, gap = len(self.support), np.max(self.dual_gap)
        features = f"{used:,} of {self.coef.shape[-1]:,} features"
        if used == 0 and self.l1_ratio > 0 and np.all(self.converged):
            features = "no features: alpha is at or above alpha_max"
        kind, state = type(self).__name__, _state("gap", gap, self.converged)
        return f"{kind}({self.model}, alpha={span(self.alpha)}, {features}, {state})"


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """The solutions at a decreasing sequence of alphas.

    `path[i]` is a `Fit`, and `path[i:j]` a `Path`. Each array has one entry per alpha, or with a
    2-D y one row. A row of `coefs` then holds the coefficients of each target in turn.

    Attributes:
        coefs: alphas x features, sparse.
        df: The effective degrees of freedom, without the intercept.
        losses: The weighted mean loss on the training rows.
    """

    alphas: Floats
    coefs: sparse.csr_array
    intercepts: Floats
    objectives: Floats
    losses: Floats
    null_objective: Any
    dual_gaps: Floats
    converged: Any
    n_iter: Integers
    df: Floats
    model: Model
    methods: Any = None
    stop_reasons: Any = None
    baseline: Baseline | None = None

    def __len__(self) -> int:
        return len(self.alphas)

    @overload
    def __getitem__(self, position: int | np.integer[Any]) -> Fit: ...
    @overload
    def __getitem__(self, position: slice) -> Path: ...
    def __getitem__(self, position: Any) -> Fit | Path:
        if isinstance(position, slice):
            return self._part(range(len(self))[position])
        if not isinstance(position, INTEGERS):
            raise TypeError(f"a path takes a position or a slice, not {position!r}")
        if not -len(self) <= position < len(self):
            raise IndexError(f"position {position} is outside a path of {len(self)} alphas")
        return self._fit(int(position) % len(self))

    def _part(self, rows: range) -> Path:
        if not rows or rows.step < 0:
            raise ValueError("a slice of a path must keep at least one alpha, and their order")
        names = {each.name for each in fields(Path)} - {"null_objective", "model"}
        by_alpha = {name: value for name in names if (value := getattr(self, name)) is not None}
        return replace(self, **{name: value[list(rows)] for name, value in by_alpha.items()})

    def _fit(self, i: int) -> Fit:
        coef, entries = np.zeros(self.coefs.shape[1]), slice(*self.coefs.indptr[i : i + 2])
        coef[self.coefs.indices[entries]] = self.coefs.data[entries]
        return Fit(
            coef.reshape(*self.intercepts.shape[1:], self.model.n_features),
            _entry(self.intercepts, i),
            float(self.alphas[i]),
            _entry(self.objectives, i),
            self.null_objective,
            _entry(self.dual_gaps, i),
            _entry(self.converged, i),
            _entry(self.n_iter, i),
            self.model.using(self.coefs.indices[entries]),
            method=_entry(self.methods, i),
            stop_reason=_entry(self.stop_reasons, i),
            baseline=self.baseline and self.baseline[i],
        )

    def _by_target(self, positions: Integers) -> Fit:
        """The fit that has each independent target at a position of its own."""
        fit = self._fit(positions[0])
        names = {each.name for each in fields(Fit)} - {"alpha", "null_objective", "model"}
        arrays = {name: value for name in names if (value := getattr(fit, name)) is not None}
        for i in np.unique(positions):
            other, own = self._fit(i), positions == i
            for name, array in arrays.items():
                array[own] = getattr(other, name)[own]
        model = self.model.using(np.flatnonzero(fit.coef))
        return replace(fit, alpha=self.alphas[positions], model=model)

    def __iter__(self) -> Iterator[Fit]:
        return map(self._fit, range(len(self)))

    @lazy_for_dask
    def predict_linear(
        self, X: Matrix, offset: Any = None, *, exposure: Any = None, unseen: str | None = None
    ) -> Floats:
        """rows x alphas, or with a 2-D y rows x alphas x targets."""
        intercepts = self.intercepts.reshape(len(self), -1)
        eta = self.model.linear(X, self.coefs, intercepts, offset, exposure, unseen)
        return eta if self.intercepts.ndim == 2 else eta[..., 0]

    @property
    def _sizes(self) -> Integers:
        """The number of features in each fit's support."""
        rows = np.split(self.coefs.indices % self.model.n_features, self.coefs.indptr[1:-1])
        return np.array([len(np.unique(row)) for row in rows])

    def table(self) -> Any:
        """A pandas frame of each `alpha` with its `n_features`, `df` and `deviance_explained`."""
        losses, df = (each.reshape(len(self), -1).sum(axis=1) for each in (self.losses, self.df))
        null = np.sum(self.null_objective)
        explained = 1 - losses / null if null > 0 else 0.0
        columns = {"alpha": self.alphas, "n_features": self._sizes, "df": df}
        return frame(columns | {"deviance_explained": explained})

    def criterion(self, criterion: str = "bic", *, gamma: float = 0.5) -> Floats:
        """The value of "aic", "bic" or "ebic" at each alpha, up to a constant. Lower is better.

        A degree of freedom costs 2, log(n), or log(n) + 2 gamma log(p). For survival times, n
        counts the events.
        """
        losses, df = self.losses.reshape(len(self), -1), self.df.reshape(len(self), -1)
        outputs, null = self.intercepts.size // losses.size, self.null_objective
        share = 1.0 if self.baseline is None else self.baseline.event_share
        return criterion_values(self.model, losses, df, outputs, null, share, criterion, gamma)

    def select(self, criterion: str = "bic", *, gamma: float = 0.5) -> Fit:
        """The fit with the least `criterion`."""
        return self[int(self.criterion(criterion, gamma=gamma).argmin())]

    def plot(
        self, x: str = "alpha", *, top: int = 8, feature_names: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Draw the coefficients along the path: the first 300 to enter, if there are more.

        After `standardize=True`, each is multiplied by its column's standard deviation.

        Args:
            x: "alpha", "df", or "norm", which is the L1 norm, or for ridge the L2 norm.
            top: How many curves to colour and name, in the order that they enter.
            feature_names: A name for each feature. The default is the columns of a data frame.
            ax: Where to draw. The default is a new figure.
        """
        from riata._results.plots import plot_path

        return plot_path(self.model.named(feature_names), self, self._sizes, {}, x, top, ax)

    def _repr_html_(self) -> str:
        spaced = np.linspace(0, len(self) - 1, min(len(self), MOST_ROWS)).round().astype(int)
        rows = [
            [i, self.alphas[i], len(self[i].support), self.df[i].sum(), self.losses[i].mean()]
            for i in spaced.tolist()
        ]
        return table(self, ["index", "alpha", "features", "df", "training loss"], rows)

    def __repr__(self) -> str:
        state = _state("largest gap", self.dual_gaps.max(), self.converged)
        return (
            f"Path({self.model}, {len(self)} alphas from {self.alphas[0]:.4g} to "
            f"{self.alphas[-1]:.4g}, ending with {len(self[-1].support):,} of "
            f"{self.model.n_features:,} features, {state})"
        )


def _state(label: str, gap: float, converged: Any) -> str:
    """A problem that is not convex has no gap."""
    negation = "" if np.all(converged) else "NOT "
    return f"{negation}stationary" if np.isnan(gap) else f"{label} {gap:.2g}, {negation}converged"


def _entry(array: Any, i: int) -> Any:
    if array is None:
        return None
    return array[i].item() if array.ndim == 1 else array[i].copy()
