"""The functions that users call, and the object behind them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from riata._api.form_arguments import UNPENALISED, read_forms
from riata._api.gram_solver import GramSolver
from riata._api.lazy import localised
from riata._engine.tasks import Grid, Outcome, Request, Solutions, Task
from riata._inputs.arrays import by_target, count, floats, number
from riata._inputs.data import BY_ROW, read_raw
from riata._inputs.objective import is_per_target
from riata._inputs.options import Options, read_alphas
from riata._inputs.raw.survey import PLAIN, Recipe
from riata._inputs.response import Response, Targets, read_targets
from riata._inputs.session import Session
from riata._kernels.types import Callback, Floats, Matrix
from riata._results.assembly import gather_fits, make_fit, make_path, translated, with_baseline
from riata._results.convergence import check_outcome, check_summaries
from riata._results.fits import Fit, Path
from riata._results.prediction import Model
from riata._solvers.choice import RIDGE_METHODS, Router
from riata._solvers.forms.form import Form
from riata._solvers.noise import with_noise
from riata._solvers.pilot import split_targets
from riata._solvers.plateau import beyond_plateau


class Solver:
    """Checks X and the options once, and keeps what later problems on the same X can reuse.

    Each problem is, over coefficients w within `bounds` and an unpenalised intercept b,

        minimise   sum_i s_i loss(y_i, x_i . w + b + offset_i) / sum_i s_i
                   + alpha * sum_j v_j (l1_ratio |w_j| + (1 - l1_ratio) w_j^2 / 2)

    X is read in place, so it must not change while the solver is in use. A pickled solver holds
    X and the options, and starts afresh.

    Args:
        X: A 2-D array, a SciPy sparse matrix or array, a frame that narwhals reads, a Dask array
            or frame, or a linear operator: anything with `shape`, `matvec` and `rmatvec`.
            A frame's categorical or text column becomes a feature `column=level` for each level.
        missing: "error" (the default) refuses a numeric gap. "impute" fills it with its column's
            mean, and adds the feature `column=missing`.
        interactions: Tuples of columns, whose products are added: `[("area", "age")]`.
        unseen: What a level that the fit has not seen does in a prediction: "error" (the default)
            refuses it, and "zero" adds nothing for it.
        l1_ratio: From 1 (the default, lasso) to 0 (ridge).
        fit_intercept: Whether there is a b. The default is True.
        standardize: Penalise each w_j times its column's standard deviation. Coefficients stay
            in X's units. The default is False.
        sample_weight: s, not negative. Integer weights give the same fit as repeated rows.
        frequency_weights: True says that the weights count rows, so that the sample's size is
            their sum. It matters only to `Path.select`, `ridge_posterior` and `infer`. The default
            is False.
        penalty_factor: v, used as given. 0 leaves a feature unpenalised and inf excludes it.
            A dict gives it by column or feature name, and leaves the rest at 1.
        bounds: (lower, upper), scalars or one value per feature; or a dict of such pairs, by
            column or feature name.
        offset: A known part of each row's linear predictor.
        loss: "squared" (the default), "huber", "quantile", "poisson", "negative_binomial", "gamma",
            "tweedie", "binomial" (for proportions, whose trials are `sample_weight`), "logistic",
            "hinge", "squared_hinge" or "multinomial". The last four take any labels that sort.
            "cox" takes y as columns (time, event) or (start, stop, event), and has no intercept.
        strata: For "cox": a label per row. Each stratum has a baseline hazard of its own.
        ties: For "cox": "efron" (the default) or "breslow".
        quantile: The share of y that the quantile loss puts under its predictions; one value in
            (0, 1), or one per independent target. The default is 0.5.
        huber_delta: Where the Huber loss turns linear; one value, or one per independent target.
            The default is 1.345 robust standard deviations of the residuals of a pilot fit.
        dispersion: The negative binomial's variance is mu + dispersion * mu^2; one value, or one
            per independent target. The default is the likeliest, given the means of a pilot fit.
        power: Tweedie's variance goes as mu^power; one value in [1, 2], or one per independent
            target. The default is 1.5.
        exposure: For a loss whose mean is exp(eta): a positive number per row, whose logarithm is
            an offset.
        feature_groups: A label per feature. The L1 term becomes sqrt(size) * norm(w_group) for each
            group, and `penalty_factor` has one entry per group, in the labels' sorted order, or is
            a dict by label. "columns" makes each column and each interaction a group, in order.
        within_groups: With t from 0 (the default) to 1, the L1 term is t * sum(abs(w)) plus 1 - t
            times that of the groups, so that a chosen group can have zeros: the sparse-group lasso.
        multi_task: Give the columns of y, or the classes, one shared support.
        solver: "auto" (the default), or a method by name: "cd", "gram", "fista" or "ista"; with
            `l1_ratio=0` also "lbfgs", "dual" or "kernel"; and for ridge "cholesky", "svd" or "cg".
        tol: A fit has converged when its duality gap is at most 2 * tol times the objective
            with no features. The default is 1e-4.
        max_iter: The most sweeps or gradient steps for each alpha.
        n_threads: The default is all usable cores. It does not change the result.
        progress: Whether to show a bar. By default one appears after two seconds on a terminal.
    """

    _batch_model: Model | None = None  # which is the same for every y

    def __init__(self, X: Matrix, **options: Any) -> None:
        recipe, options = Recipe.split(options)
        self._given = X, options if recipe is PLAIN else options | recipe._asdict()
        data = read_raw(X, recipe)
        if data.fetch is not None:
            options = options | data.fetch({name: options.get(name) for name in BY_ROW})
        self._options, self._fetch = Options(data, **options), data.fetch
        self._router = Router(self._options, [self._options.weights])

    def __getstate__(self) -> tuple[Matrix, dict[str, Any]]:
        return self._given

    def __setstate__(self, given: tuple[Matrix, dict[str, Any]]) -> None:
        Solver.__init__(self, given[0], **given[1])

    def __repr__(self) -> str:
        n, p = self._options.n_rows, self._options.n_features
        return f"Solver({Model.of(self._options)}, {n:,} rows, {p:,} features)"

    @classmethod
    def from_gram(cls, gram: Any, **options: Any) -> GramSolver:
        """A solver for many problems on one X'X / n, which it checks once and reads in place.

        Its `solve(xy, alpha, coef_init=None, *, yy=None, callback=None, penalty_factor=None)`
        takes what `riata.solve_gram` does.
        """
        return GramSolver(cls, gram, options)

    def solve(
        self,
        y: Any,
        alpha: Any,
        coef_init: Any = None,
        *,
        callback: Callback | None = None,
        penalty_factor: Any = None,
        sample_weight: Any = None,
    ) -> Fit:
        """The fit at one alpha. See `riata.solve`.

        Args:
            penalty_factor: In place of the solver's, for this call alone. With a 2-D y it may have
                a row for each target.
            sample_weight: In place of the solver's, for this call alone. X is then measured anew.
        """
        alpha = _read_alpha(alpha)
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r}")
        solver = self if sample_weight is None else self._reweighted(sample_weight)
        if not isinstance(alpha, float):
            targets = solver._targets(y)
            return solver._solve_each(targets, alpha, coef_init, callback, penalty_factor)
        in_place = callback is None and penalty_factor is None and solver._is_plain_ridge()
        targets = solver._targets(y, in_place)
        if callback is None:
            fit = solver._repeat(targets, alpha, coef_init, penalty_factor)
            if fit is not None:
                return fit
        if penalty_factor is None:
            return solver._solve_alike(targets, alpha, coef_init, callback, in_place)
        if is_per_target(penalty_factor):
            return solver._solve_each(targets, alpha, coef_init, callback, penalty_factor)
        with solver._repenalised(penalty_factor) as other:
            return other._solve_alike(targets, alpha, coef_init, callback, other._is_plain_ridge())

    def path(
        self,
        y: Any,
        *,
        alphas: Any = 100,
        eps: float | None = None,
        max_features: int | None = None,
        penalty: str | None = None,
        gamma: float | None = None,
        q: float | None = None,
        relax: float | None = None,
    ) -> Path:
        """The fits at many alphas. See `riata.path`."""
        form, *others = read_forms("path", penalty, gamma, q, relax, max_features)
        if others:
            raise ValueError("path takes one number for relax: cross_validate chooses among more")
        if form is not None:
            form.check(self._options)
        request, response = self._path_request(alphas, eps, max_features), self._response(y)
        outcome = self._run(response, request, form=form)
        if len(outcome.alphas) == 0:
            raise ValueError(f"even the largest alpha gives more than max_features={max_features}")
        model = self._model(response) if form is None else form.label(self._model(response))
        fits = make_path(outcome.alphas, outcome.solutions, model, response.is_2d)
        fits = with_baseline(fits, response, self._options)
        return with_noise(fits, response, self._options)

    def alpha_max(self, y: Any) -> float:
        """See `riata.alpha_max`."""
        tasks = self._tasks(self._response(y))
        if self._options.l1_ratio == 0:
            raise ValueError("with l1_ratio=0 no alpha makes the coefficients zero")
        with Session(self._options) as session:
            return self._router.alpha_max(tasks, session)

    def _targets(self, y: Any, as_view: bool = False) -> Targets:
        """y in memory, with its rows in the order of a Dask X's."""
        y = y if self._fetch is None else self._fetch({"y": y})["y"]
        return read_targets(y, self._options, as_view)

    def _response(self, y: Any) -> Response:
        return split_targets(self._targets(y), self._options)

    def _reweighted(self, sample_weight: Any) -> Solver:
        if self._fetch is not None:
            sample_weight = self._fetch({"sample_weight": sample_weight})["sample_weight"]
        options = self._options.with_sample_weight(sample_weight)
        return self._with_router(Router(options, [options.weights]))

    @contextmanager
    def _repenalised(self, penalty_factor: Any) -> Iterator[Solver]:
        """Its work counts towards this solver's Gram matrix, which serves any penalty."""
        if penalty_factor is None:
            yield self
            return
        router = self._router.repenalised(self._options.with_penalty_factor(penalty_factor))
        yield self._with_router(router)
        self._router.passes = max(self._router.passes, router.passes)

    def _with_router(self, router: Router) -> Solver:
        other = object.__new__(type(self))  # `copy` would go by the pickled state, and start afresh
        vars(other).update(vars(self), _options=router.options, _router=router, _batch_model=None)
        return other

    def _solve_alike(
        self,
        targets: Targets,
        alpha: float,
        coef_init: Any,
        callback: Callback | None,
        is_ridge: bool,
    ) -> Fit:
        """All targets with one penalty."""
        if is_ridge and callback is None:
            if self._router.ridge.suits_batches(len(targets.values)):
                return self._ridge(targets, alpha, coef_init)
            targets = targets._replace(values=np.ascontiguousarray(targets.values))
        response = split_targets(targets, self._options)
        outcome = self._run(response, Request(np.array([alpha]), callback), coef_init)
        fit = make_fit(alpha, outcome.solutions, self._model(response), response.is_2d)
        return with_baseline(fit, response, self._options)

    def _solve_each(
        self, targets: Targets, alpha: Any, coef_init: Any, callback: Callback | None, factor: Any
    ) -> Fit:
        """Each target with its own alpha or factors. Those that share both are solved together."""
        response = split_targets(targets, self._options)
        what = "a 2-D penalty_factor" if is_per_target(factor) else "an array for alpha"
        response.check_independent(what, self._options)
        tasks = self._tasks(response, coef_init)
        alphas = np.full(len(tasks), alpha) if isinstance(alpha, float) else alpha
        if len(alphas) != len(tasks):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {len(tasks)} columns")
        shares = [(np.flatnonzero(alphas == each).tolist(), factor) for each in np.unique(alphas)]
        if is_per_target(factor):
            rows = by_target(
                factor, "penalty_factor", (len(tasks), np.shape(factor)[1]), allow_infinite=True
            )
            shares = [([k], row) for k, row in enumerate(rows)]
        solved: dict[int, Solutions] = {}
        with Session(self._options, len(tasks)) as session:
            for own, own_factor in shares:
                request = Request(alphas[own[:1]], callback)
                with self._repenalised(own_factor) as solver:
                    outcome = solver._router.solve([tasks[k] for k in own], request, session)
                solved.update(zip(own, outcome.solutions, strict=True))
        solutions = [solved[k] for k in range(len(tasks))]
        check_outcome(Outcome(alphas, solutions), self._options)
        return replace(make_fit(np.nan, solutions, self._model(response), True), alpha=alpha)

    def _is_plain_ridge(self) -> bool:
        """Whether each column of y is a problem of its own for ridge's linear algebra."""
        options = self._options
        is_ridge = options.l1_ratio == 0 and options.solver in ("auto", *RIDGE_METHODS)
        return is_ridge and not options.multi_task and self._router.is_linear

    def _ridge(self, targets: Targets, alpha: float, coef_init: Any) -> Fit:
        count = len(targets.values)
        if coef_init is not None:
            self._coef_init(coef_init, count)  # which is checked, though a factor needs no start
        with Session(self._options, count) as session:
            fits = self._router.ridge.solve_batch(targets.values, alpha, session)
        check_summaries(fits.summaries, [alpha], self._options)
        return gather_fits(alpha, fits, self._model(targets), targets.is_2d)

    def _repeat(self, targets: Targets, alpha: float, coef_init: Any, factor: Any) -> Fit | None:
        """By a compiled problem that is kept between calls, unless that does not suit."""
        count = len(targets.values)
        if not (self._options.allows_batch(alpha, factor) and self._router.suits_batches(count)):
            return None
        starts = None if coef_init is None else self._coef_init(coef_init, count)
        factors = self._options.factor_rows(factor, count)
        with Session(self._options, count) as session:
            pool = self._router.batch_pool(session)
            fits = pool.solve(alpha, targets.values, None, starts, session, factors)
        if self._router.is_blurred(fits.summaries):
            return None
        check_summaries(fits.summaries, [alpha], self._options)
        self._batch_model = self._batch_model or self._model(targets)
        return gather_fits(alpha, fits, self._batch_model, targets.is_2d)

    def _path_request(self, alphas: Any, eps: Any, max_features: Any) -> Request:
        if max_features is not None:
            max_features = count(max_features, "max_features", 0)
        return Request(read_alphas(alphas, eps, self._options), None, max_features, wants_df=True)

    def _run(
        self, response: Response, request: Request, coef_init: Any = None, form: Form | None = None
    ) -> Outcome:
        """Solve and check. A default grid that ends on a plateau is stretched, and solved again."""
        tasks, grid, options = self._tasks(response, coef_init), request.alphas, self._options
        solve = Router.solve if form is None else form.solve
        with Session(options, len(tasks)) as session:
            outcome = solve(self._router, tasks, request, session)
            while isinstance(grid, Grid) and grid.eps is None and len(outcome.alphas) == grid.size:
                alphas, solved = outcome.alphas, outcome.solutions
                end = beyond_plateau(
                    alphas, solved, response, self._router, options.l1_ratio, session.runner
                )
                if end is None:
                    break
                request = request._replace(alphas=np.geomspace(alphas[0], end, grid.size))
                outcome = solve(self._router, tasks, request, session)
        check_outcome(outcome, options)
        return outcome

    def _tasks(self, response: Response, coef_init: Any = None) -> list[Task]:
        """A task for each independent problem, whose start is features x outputs."""
        parts, l1_ratio = response.parts, self._options.l1_ratio
        starts: Any = [None] * len(parts)
        if coef_init is not None:
            outputs = len(parts[0].target)
            starts = self._coef_init(coef_init, len(parts) * outputs)
            starts = np.ascontiguousarray(starts.reshape(len(parts), outputs, -1).swapaxes(1, 2))
        return [
            Task(part.family, part.target, l1_ratio, 0, start, part.offset)
            for part, start in zip(parts, starts, strict=True)
        ]

    def _coef_init(self, coef_init: Any, count: int) -> Floats:
        return by_target(coef_init, "coef_init", (count, self._options.n_features))

    def _model(self, response: Response | Targets, router: Router | None = None) -> Model:
        """`router` is the one that made the fits, if the solver's own did not."""
        parameters = response.parameters if isinstance(response, Response) else ()
        measurements = (router or self._router).measurements
        scales = measurements.deviations() if self._options.standardize else None
        return Model.of(self._options, response.classes, parameters, scales)


def _read_alpha(alpha: Any) -> Any:
    """One number, or an array with one for each target."""
    if not (isinstance(alpha, list | tuple) or getattr(alpha, "ndim", 0) > 0):
        return number(alpha, "alpha")
    values = floats(alpha, "alpha")
    if values.ndim != 1 or len(values) == 0 or values.min() < 0:
        raise ValueError("alpha must be one number or one for each column of y, and not negative")
    return values.copy()


def prepared(
    X: Matrix, y: Any, options: dict[str, Any], alphas: Any = 1, eps: float | None = None
) -> tuple[Solver, Any]:
    """A solver for this one y, and the y to give it. A tall Dask X may be condensed with y."""
    X, y, options, _ = localised(X, y, options, None, alphas, eps)
    return Solver(X, **options), y


def solve(
    X: Matrix,
    y: Any,
    alpha: Any,
    *,
    coef_init: Any = None,
    callback: Callback | None = None,
    **options: Any,
) -> Fit:
    """Fit one penalty strength.

    Args:
        y: One value per row of X, or a column for each of several independent targets.
        alpha: The penalty's strength. 0 is least squares, with the least norm if there is a choice.
            With several targets it may be an array, with a value for each.
        coef_init: Coefficients to start from.
        callback: Called as `callback(n_iter, objective, dual_gap)` after each iteration, at the
            price of a pass over X. Returning True stops the fit, without a warning.
        **options: See `Solver`.
    """
    alpha = _read_alpha(alpha)
    solver, y = prepared(X, y, options, [alpha] if isinstance(alpha, float) else alpha)
    fit = solver.solve(y, alpha, coef_init, callback=callback)
    return translated(fit, solver._options.data.origin)


def path(
    X: Matrix,
    y: Any,
    *,
    alphas: Any = 100,
    eps: float | None = None,
    max_features: int | None = None,
    penalty: str | None = None,
    gamma: float | None = None,
    q: float | None = None,
    relax: float | None = None,
    **options: Any,
) -> Path:
    """Fit many penalty strengths, from the largest down.

    Args:
        alphas: The values, or how many to space geometrically from `alpha_max` down.
        eps: The last generated alpha over the first: by default 1e-2 if p > n, else 1e-4, or less
            if columns in small units would be left out.
        max_features: End the path before its support grows past this.
        penalty, gamma, q: Fit `solve_penalized` instead of the elastic net.
        relax: Fit `relax` after each fit, with this gamma.
        **options: See `Solver`.
    """
    is_plain = penalty is None and (relax is None or relax is False)
    solver, y = prepared(X, y, options, alphas if is_plain else UNPENALISED, eps)
    form: dict[str, Any] = {"penalty": penalty, "gamma": gamma, "q": q, "relax": relax}
    fits = solver.path(y, alphas=alphas, eps=eps, max_features=max_features, **form)
    return translated(fits, solver._options.data.origin)


def alpha_max(X: Matrix, y: Any, **options: Any) -> float:
    """The smallest alpha at which every penalised coefficient is zero. See `Solver` for options."""
    solver, y = prepared(X, y, options)
    return solver.alpha_max(y)
