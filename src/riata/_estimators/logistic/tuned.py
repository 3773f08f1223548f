"""Logistic regression, with the penalty chosen by cross-validation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, column_or_1d

from riata._estimators.base import parameters, row_weights, rows_together
from riata._estimators.classifier import ABSENT, present_rows, unboxed
from riata._estimators.logistic.single import (
    NAMED_RATIOS,
    LogisticModel,
    LogisticRegression,
    is_given,
)
from riata._estimators.tuning import (
    PredictedLabels,
    ScoredClassifier,
    best_index,
    read_grid,
    scored_folds,
    with_offset,
)
from riata._inputs.arrays import count, flag, label_array
from riata._kernels.types import Floats, Integers, Matrix
from riata._results.fits import Fit, Path

LEAST_LOG_PROBABILITY = np.log(np.finfo(float).eps)  # where scikit-learn's log loss clips


@parameters
class LogisticRegressionCV(LogisticModel, ScoredClassifier):
    """`LogisticRegression` with the penalty of best held-out score, as scikit-learn's.

    Args:
        alphas: The values to try, or how many to space geometrically from 1e4 to 1e-4.
        Cs: The older way to give those, as 1 / alphas.
        l1_ratios: The values to try.
        cv: A number of stratified folds (5 by default), a splitter, or (train, test) pairs.
        scoring: A scorer or its name, which `score` uses too. None is accuracy.
        refit: Fit all rows at the choice. Otherwise, average each fold's best fit.
        use_legacy_attributes: Give the attributes the shapes of scikit-learn before 1.10.
        **options: The other parameters are those of `LogisticRegression`.

    Attributes:
        alpha_, C_, l1_ratio_: The choice.
        alphas_, Cs_, l1_ratios_: The grid.
        scores_, n_iter_: folds x ratios x alphas. A fold whose scores are NaN takes no part.
        coefs_paths_: folds x ratios x alphas x rows of `coef_` x features, then any intercept.
    """

    alphas: Any = 10
    Cs: Any = "deprecated"
    l1_ratios: Any = (0.0,)
    penalty: Any = "deprecated"
    scoring: Any = "neg_log_loss"
    refit: bool = True
    use_legacy_attributes: Any = "deprecated"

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
        return self._score_labels([eta[rows]], unboxed(y[rows]), keywords)[0]

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        options = self._with_class_weight(y, options)
        metadata = options.pop("metadata")
        self._set_grid()
        folds = self._folds(X, y, metadata)
        weights = row_weights(y, options)
        if any(np.count_nonzero(np.bincount(y[i], weights[i])) == 1 for i, _ in folds):
            raise ValueError("cv leaves a fold only one class to train on: use stratified folds")
        shape = len(folds), len(self.l1_ratios_), len(self.alphas_)
        fits = np.empty(shape, object)
        self.scores_: Any = np.empty(shape)
        for k, ratio in enumerate(self.l1_ratios_):
            own = options | {"l1_ratio": ratio}
            for i, path, by_alpha in self._trials(X, y, own, self.alphas_, folds, metadata):
                fits[i, k], self.scores_[i, k] = list(path), by_alpha
        # Among equal scores the earliest alpha wins, and then the earliest ratio.
        scores = self.scores_.T.reshape(len(self.alphas_) * len(self.l1_ratios_), len(fits))
        (scored,) = np.nonzero(scored_folds(scores.T))
        scores = scores[:, scored]
        self._keep_paths(fits)
        refit = flag(self.refit, "refit")
        best = best_index(scores.sum(axis=1, keepdims=True) if refit else scores)
        at_alpha, at_ratio = np.divmod(best, len(self.l1_ratios_))
        self._keep_strength(at_alpha)
        self.l1_ratio_: Any = float(self.l1_ratios_[at_ratio].mean())
        mean = self._with_every_class(_average(fits[scored, at_ratio, at_alpha]))
        if not refit:
            return mean
        start = present_rows(mean.coef, y, options)
        return self._solve_at(X, y, options | {"l1_ratio": self.l1_ratio_}, self.alpha_, start)

    def _set_grid(self) -> None:
        name = "Cs" if is_given(self.Cs) else "alphas"
        if name == "Cs" and not np.array_equal(self.alphas, 10):
            raise ValueError("set either alphas or Cs, which are 1 / alphas, but not both")
        if isinstance(given := getattr(self, name), int | np.integer):
            self.alphas_ = np.logspace(4, -4, count(given, name))
            self.Cs_ = self.alphas_[::-1].copy()
        elif name == "alphas":
            self.alphas_ = read_grid(given, name)
            self.Cs_ = _inverse(self.alphas_)
        else:
            self.Cs_ = read_grid(given, name, allow_infinite=True)
            self.alphas_ = _inverse(self.Cs_)
        if not self.Cs_.all():
            raise ValueError("Cs must be greater than 0")
        if self.penalty is None:
            raise ValueError("penalty=None leaves nothing to choose: use LogisticRegression")
        ratios = self._named_ratio()
        if ratios is None:
            ratios = 0.0 if self.l1_ratios is None else self.l1_ratios
        self.l1_ratios_ = read_grid(ratios, "l1_ratios")

    def _keep_strength(self, chosen: Integers) -> None:
        """The choices of several folds are averaged on the scale that the grid was given in."""
        alpha, C = self.alphas_[chosen].mean(), self.Cs_[chosen].mean()
        self.alpha_ = float(_inverse(C) if is_given(self.Cs) else alpha)
        self.C_ = float(C if is_given(self.Cs) else _inverse(alpha))

    def _keep_paths(self, fits: Any) -> None:
        whole = [self._with_every_class(fit) for fit in fits.flat]
        outputs, p = np.atleast_2d(whole[0].coef).shape
        paths = np.empty((len(whole), outputs, p + bool(self.fit_intercept)))
        for own, fit in zip(paths, whole, strict=True):
            own[:, :p], own[:, p:] = fit.coef, np.reshape(fit.intercept, (-1, 1))
        self.coefs_paths_: Any = paths.reshape(fits.shape + paths.shape[1:])
        self.n_iter_ = np.reshape([fit.n_iter for fit in fits.flat], fits.shape)

    def _keep(self, fit: Fit, dtype: type) -> None:
        n_iter = self.n_iter_
        super()._keep(fit, np.float64)
        self.n_iter_ = n_iter
        legacy = self.use_legacy_attributes
        if is_given(legacy) and flag(legacy, "use_legacy_attributes"):
            self._keep_legacy()

    def _keep_legacy(self) -> None:
        """Repeat for each class, with alphas before ratios, and ratios only if they were given."""
        labels = self.classes_[-len(self.coef_) :]
        ratios = 0 if self.l1_ratios is None or self.penalty in NAMED_RATIOS else slice(None)
        scores, paths, n_iter = (
            each.swapaxes(1, 2)[:, :, ratios]
            for each in (self.scores_, self.coefs_paths_, self.n_iter_)
        )
        self.scores_, self.n_iter_ = dict.fromkeys(labels, scores), n_iter[None]
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(paths, -2, 0), strict=True))
        for name in ("alpha_", "C_", "l1_ratio_"):
            setattr(self, name, np.full(len(labels), getattr(self, name)))

    def _twin(self) -> Any:
        """The grid is passed as this version of scikit-learn names it."""
        twin = super()._twin()
        if not hasattr(twin, "alphas"):
            return twin.set_params(Cs=self.Cs_.copy())
        twin._C_, twin._Cs_ = self.C_, self.Cs_.copy()  # where its deprecated properties look
        return twin.set_params(
            alphas=_inverse(self.Cs_), Cs="deprecated", l1_ratios=self.l1_ratios_
        )

    def _as_given(self, y: Any) -> Any:
        return self.classes_[y]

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
            return super()._score_linear(etas, y, keywords)
        logs = PredictedLabels().predict_log_proba(np.concatenate(etas))
        logs = logs.reshape(len(etas), len(y), -1)
        logs = logs[:, np.arange(len(y)), y].clip(LEAST_LOG_PROBABILITY)
        return np.average(logs, axis=1, weights=keywords.get("sample_weight"))


def _inverse(values: Any) -> Any:
    """C for alpha, or alpha for C. No penalty is an infinite C."""
    with np.errstate(divide="ignore"):
        return 1 / values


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
