"""Logistic regression, whose C multiplies the summed loss."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import field, replace
from typing import Any

import numpy as np
from sklearn.metrics import brier_score_loss, get_scorer, log_loss, make_scorer
from sklearn.utils.validation import check_consistent_length, column_or_1d

from riata._api.solver import solve
from riata._estimators.base import parameters, row_weights, rows_together, with_jobs, with_solver
from riata._estimators.classifier import ABSENT, Classifier, present_rows, unboxed
from riata._estimators.tuning import ScoredFolds, best_index, read_grid, scored_folds, with_offset
from riata._inputs.arrays import choice, count, flag, label_array, number
from riata._kernels.types import Floats, Integers, Matrix
from riata._results.fits import Fit, Path

LOGISTIC_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
NAMED_RATIOS = {"l1": 1.0, "l2": 0.0}
LABELLED_LOSSES = {"neg_log_loss": log_loss, "neg_brier_score": brier_score_loss}
LEAST_LOG_PROBABILITY = np.log(np.finfo(float).eps)  # where scikit-learn's log loss clips


@parameters
class LogisticModel(Classifier):
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: Any = None
    verbose: Any = 0
    n_jobs: int | None = None

    def _options(self) -> dict[str, Any]:
        options = with_solver(super()._options(), LOGISTIC_SOLVERS)
        return with_jobs(options, self.n_jobs, self.verbose)

    def _named_ratio(self) -> float | None:
        """The `l1_ratio` that the older parameter `penalty` dictates, if it does."""
        if self.penalty is not None:
            choice(self.penalty, "penalty", (*NAMED_RATIOS, "elasticnet", "deprecated"))
        return NAMED_RATIOS.get(self.penalty)

    def _solve_at(self, X: Matrix, y: Any, options: dict[str, Any], C: float, start: Any) -> Fit:
        alpha = 1 / C / row_weights(y, options).sum()
        return solve(X, y, alpha, coef_init=start, **self._for_engine(y, options))


@parameters
class LogisticRegression(LogisticModel):
    """Logistic regression, multinomial for three classes or more, as scikit-learn's.

        minimise   C * sum_i s_i loss_i + l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2

    Args:
        C: The inverse of the penalty's strength. Infinity is no penalty.
        l1_ratio: From 0 (the default, L2) to 1 (L1).
        penalty: The older way to say those: "l1", "l2", "elasticnet" or None.
        class_weight: A factor on `sample_weight` for each label, as a dict, or "balanced".
        warm_start: Start from `coef_`, if there is one of the right size.
        solver: One of riata's. scikit-learn's names all mean "auto".
        n_jobs: If positive, the default for `n_threads`.
        verbose: If true, the default for `progress`.
        dual, intercept_scaling, random_state: Accepted, and without effect.
        **options: The other parameters are those of `riata.Solver`.

    Attributes:
        classes_: The sorted labels.
        coef_, intercept_: A row and an entry for each class, or just one with two classes.
        dual_gap_: A proven bound on the objective's distance from its minimum, over C * sum(s).
        n_iter_: The number of sweeps, in an array of one.
    """

    penalty: Any = field(default="deprecated", kw_only=False)
    C: float = 1.0
    l1_ratio: Any = 0.0
    warm_start: bool = False

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        C = np.inf if self.penalty is None or np.inf == self.C else number(self.C, "C")
        if C == 0:
            raise ValueError("C must be greater than 0")
        ratio = self._named_ratio()
        if ratio is None:
            ratio = self.l1_ratio if self.penalty == "elasticnet" else self.l1_ratio or 0.0
        options = self._with_class_weight(y, options) | {"l1_ratio": ratio}
        return self._solve_at(X, y, options, C, self._warm_start(X, y, options))


@parameters
class LogisticRegressionCV(LogisticModel, ScoredFolds):
    """`LogisticRegression` with the C and `l1_ratio` of best held-out score, as scikit-learn's.

    Args:
        Cs: The values to try, or how many to space geometrically from 1e-4 to 1e4.
        l1_ratios: The values to try.
        cv: A number of stratified folds (5 by default), a splitter, or (train, test) pairs.
        scoring: A scorer or its name, which `score` uses too. None is accuracy.
        refit: Fit all rows at the choice. Otherwise, average each fold's best fit.
        use_legacy_attributes: Give the attributes the shapes of scikit-learn before 1.10.
        **options: The other parameters are those of `LogisticRegression`.

    Attributes:
        C_, l1_ratio_: The choice.
        Cs_, l1_ratios_: The grid.
        scores_, n_iter_: folds x ratios x Cs. A fold whose scores are NaN takes no part.
        coefs_paths_: folds x ratios x Cs x rows of `coef_` x features, and last any intercept.
    """

    Cs: Any = 10
    l1_ratios: Any = (0.0,)
    penalty: Any = "deprecated"
    scoring: Any = "neg_log_loss"
    refit: bool = True
    use_legacy_attributes: bool = False

    _untuned = LogisticRegression

    @rows_together
    def score(
        self, X: Matrix, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> float:
        """The score that `scoring` names."""
        y = column_or_1d(label_array(y, "y"))
        metadata = self._route("score", sample_weight, params)
        if callable(self.scoring):
            return float(self.scoring(with_offset(self, offset), X, y, **metadata.score))
        eta = np.asarray(self._linear(X, offset))
        check_consistent_length(eta, y)
        rows, keywords = metadata.held_out(np.arange(len(y)), len(y))
        return self._score_named([eta[rows]], unboxed(y[rows]), keywords)[0]

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        metadata = options.pop("metadata")
        options = self._with_class_weight(y, options)
        self._set_grid()
        folds = self._folds(X, unboxed(self.classes_)[y], metadata)
        weights = row_weights(y, options)
        if any(np.count_nonzero(np.bincount(y[i], weights[i])) == 1 for i, _ in folds):
            raise ValueError("cv leaves a fold only one class to train on: use stratified folds")
        shape = len(folds), len(self.l1_ratios_), len(self.Cs_)
        fits = np.empty(shape, object)
        self.scores_: Any = np.empty(shape)
        for k, ratio in enumerate(self.l1_ratios_):
            own = options | {"l1_ratio": ratio}
            for i, path, by_C in self._trials(X, y, own, 1 / self.Cs_, folds, metadata):
                fits[i, k], self.scores_[i, k] = list(path), by_C
        # Among equal scores the earliest C wins, and then the earliest ratio.
        scores = self.scores_.T.reshape(len(self.Cs_) * len(self.l1_ratios_), len(fits))
        (scored,) = np.nonzero(scored_folds(scores.T))
        scores = scores[:, scored]
        self._keep_paths(fits)
        refit = flag(self.refit, "refit")
        best = best_index(scores.sum(axis=1, keepdims=True) if refit else scores)
        at_C, at_ratio = np.divmod(best, len(self.l1_ratios_))
        self.C_: Any = float(self.Cs_[at_C].mean())
        self.l1_ratio_: Any = float(self.l1_ratios_[at_ratio].mean())
        mean = self._with_every_class(_average(fits[scored, at_ratio, at_C]))
        if not refit:
            return mean
        start = present_rows(mean.coef, y, options)
        return self._solve_at(X, y, options | {"l1_ratio": self.l1_ratio_}, self.C_, start)

    def _set_grid(self) -> None:
        if isinstance(self.Cs, int | np.integer):
            self.Cs_ = np.logspace(-4, 4, count(self.Cs, "Cs"))
        else:
            self.Cs_ = read_grid(self.Cs, "Cs", allow_infinite=True)
        if not self.Cs_.all():
            raise ValueError("Cs must be greater than 0")
        if self.penalty is None:
            raise ValueError("penalty=None leaves nothing to choose: use LogisticRegression")
        ratios = self._named_ratio()
        if ratios is None:
            ratios = 0.0 if self.l1_ratios is None else self.l1_ratios
        self.l1_ratios_ = read_grid(ratios, "l1_ratios")

    def _keep_paths(self, fits: Any) -> None:
        whole = [self._with_every_class(fit) for fit in fits.flat]
        paths = np.array([np.atleast_2d(fit.coef) for fit in whole])
        if self.fit_intercept:
            paths = np.dstack([paths, [np.ravel(fit.intercept) for fit in whole]])
        self.coefs_paths_: Any = paths.reshape(fits.shape + paths.shape[1:])
        self.n_iter_ = np.reshape([fit.n_iter for fit in fits.flat], fits.shape)

    def _keep(self, fit: Fit, dtype: type) -> None:
        n_iter = self.n_iter_
        super()._keep(fit, np.float64)
        self.n_iter_ = n_iter
        if flag(self.use_legacy_attributes, "use_legacy_attributes"):
            self._keep_legacy()

    def _keep_legacy(self) -> None:
        """Repeat for each class, with Cs before ratios, and ratios only if they were given."""
        labels = self.classes_[-len(self.coef_) :]
        ratios = 0 if self.l1_ratios is None or self.penalty in NAMED_RATIOS else slice(None)
        scores, paths, n_iter = (
            each.swapaxes(1, 2)[:, :, ratios]
            for each in (self.scores_, self.coefs_paths_, self.n_iter_)
        )
        self.scores_, self.n_iter_ = dict.fromkeys(labels, scores), n_iter[None]
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(paths, -2, 0), strict=True))
        self.C_ = np.full(len(labels), self.C_)
        self.l1_ratio_ = np.full(len(labels), self.l1_ratio_)

    def _excusing(self, y: Any) -> AbstractContextManager[None]:
        """Many metrics refuse rows that lack a class."""
        return suppress(ValueError) if len(np.unique(y)) < len(self.classes_) else nullcontext()

    def _predictors(self, path: Path, X: Matrix, offset: Any, rows: Any) -> Floats:
        present = super()._predictors(path, X, offset, rows)
        if not path.model.family.is_multiclass:
            return present
        absent = present.max(axis=-1, keepdims=True) + ABSENT
        etas: Floats = absent.repeat(len(self.classes_), axis=-1)
        etas[..., path.classes] = present
        return etas

    def _score_linear(self, etas: Floats, y: Any, keywords: dict[str, Any]) -> Any:
        if self.scoring != "neg_log_loss":  # the default, whose scorer would cost more than the fit
            return self._score_named(etas, unboxed(self.classes_)[y], keywords)
        logs = Predicted().predict_log_proba(np.concatenate(etas)).reshape(len(etas), len(y), -1)
        logs = logs[:, np.arange(len(y)), y].clip(LEAST_LOG_PROBABILITY)
        return np.average(logs, axis=1, weights=keywords.get("sample_weight"))

    def _score_named(self, etas: Any, labels: Any, keywords: dict[str, Any]) -> list[float]:
        """Named scorers take label 1 as positive. If two classes lack it, the second stands in."""
        model = Predicted()
        model.classes_ = classes = unboxed(self.classes_)
        if len(classes) == 2 and 1 not in classes.tolist():
            model.classes_ = np.arange(2)
            labels = np.select([labels == each for each in classes], [0, 1], -1)
        scorer = get_scorer(self.scoring or "accuracy")
        if self.scoring in LABELLED_LOSSES:  # told the labels, it can judge rows that lack some
            scorer = make_scorer(
                LABELLED_LOSSES[self.scoring],
                response_method="predict_proba",
                greater_is_better=False,
                labels=model.classes_,
            )
        return [float(scorer(model, eta, labels, **keywords)) for eta in etas]


class Predicted(Classifier):
    """Lets a scorer judge linear predictors that are already made, which it is given as X."""

    def _linear(self, X: Matrix, offset: Any) -> Any:
        return X


def _average(fits: Any) -> Fit:
    """Nothing is proven about the mean of several fits."""
    mean: Any = {"dual_gap": np.nan}
    if all(np.array_equal(fit.classes, fits[0].classes) for fit in fits):
        mean["coef"] = np.mean([fit.coef for fit in fits], axis=0)
        mean["intercept"] = np.mean([fit.intercept for fit in fits], axis=0)
    else:
        classes, rows = _average_contrasts(fits)
        model = fits[0].model._replace(classes=classes)
        mean |= {"coef": rows[:, :-1], "intercept": rows[:, -1], "model": model}
    return replace(fits[0], **mean)  # type: ignore[no-any-return]


def _average_contrasts(fits: Any) -> tuple[Integers, Floats]:
    """The classes of any of these multinomials, and a row of coefficients and intercept for each.

    A fit fixes only the differences among its own classes, so the mean is the least-squares match
    to those.
    """
    classes = np.unique(np.concatenate([fit.classes for fit in fits]))
    normal, right = 0.0, 0.0
    for fit in fits:
        own = np.equal.outer(classes, fit.classes)
        centred = own - own.mean(axis=1, keepdims=True)
        normal += centred @ centred.T
        right += centred @ np.column_stack([fit.coef, fit.intercept])
    return classes, np.linalg.pinv(normal, rcond=1e-10, hermitian=True) @ right
