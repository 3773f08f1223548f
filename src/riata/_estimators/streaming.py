"""The elastic net by stochastic steps, for rows that arrive in batches."""

from __future__ import annotations

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from riata._api.stochastic import solve_stochastic
from riata._estimators.base import by_position, parameters, unchanged_on_error
from riata._estimators.regressor import SingleTarget
from riata._inputs.arrays import generator, number, vector
from riata._inputs.data import read_stored
from riata._inputs.options import Options
from riata._inputs.response import read_targets
from riata._kernels.types import Floats, Matrix
from riata._results.fits import Fit
from riata._solvers.stochastic.optimizers import Settings
from riata._solvers.stochastic.stream import Stream

STEP_OPTIONS = ("optimizer", "batch_size", "learning_rate", "random_state")


@parameters
class StreamingElasticNet(SingleTarget):
    """`ElasticNet`'s objective, by `riata.solve_stochastic` or a chunk of rows at a time.

    Args:
        alpha, l1_ratio, positive: As for `ElasticNet`.
        optimizer, batch_size, random_state: As for `riata.solve_stochastic`.
        learning_rate: In `partial_fit`, a given rate stays constant, which suits data that drift.
            The default comes from the data and decays.
        **options: The other parameters are those of `riata.Solver`. `tol` and `max_iter` apply to
            `fit` only, and `solver` and `feature_groups` are refused.

    Attributes:
        coef_, intercept_: `partial_fit` updates `coef_` in place, so copy it to keep it.
        n_samples_seen_: The number of rows of positive weight so far.
        dual_gap_, n_iter_, history_: Of `fit`. No gap can be proven for rows that are gone, so
            `partial_fit` removes them.
    """

    alpha: float = field(default=1e-4, kw_only=False)
    l1_ratio: float = 0.5
    positive: bool = False
    optimizer: str = "adam"
    batch_size: int | None = None
    learning_rate: float | None = None
    random_state: Any = 0

    def fit(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        validation: Any = None,
    ) -> Self:
        """Start afresh, and run epochs on these rows. `partial_fit` can go on from the result."""
        return self._fit(X, y, sample_weight, offset, validation=validation)

    def partial_fit(
        self, X: Matrix, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """Make one pass over these rows, which need not be kept."""
        given = {"sample_weight": by_position(sample_weight), "offset": by_position(offset)}
        with unchanged_on_error(self):
            self._learn(self._matrix(X), y, given)
        return self

    def _learn(self, X: Matrix, y: Any, given: dict[str, Any]) -> None:
        stream = getattr(self, "_stream", None)
        if stream is None:
            self._note_features(X, y)
            stream = Stream(X.shape[1], generator(self.random_state))
        else:
            self._check_features(X)
            self._adopt(stream)
        options, target = _read(X, self._read_y(y), self._options() | given)
        stream.learn(target, number(self.alpha, "alpha"), options, self._settings())
        self._needs_offset = given["offset"] is not None
        for name in ("dual_gap_", "n_iter_", "history_"):
            self.__dict__.pop(name, None)
        self._publish(stream)

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if options.pop("solver") != "auto":
            raise ValueError("StreamingElasticNet has no choice of solver: see optimizer")
        if options.pop("feature_groups") is not None:
            raise ValueError("StreamingElasticNet does not support feature_groups")
        return options

    def _twin(self) -> Any:
        return self._with_shared_parameters(linear_model.ElasticNet(self.alpha))

    def _settings(self) -> Settings:
        return Settings.read(self.optimizer, self.batch_size, self.learning_rate)

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        steps = {name: getattr(self, name) for name in STEP_OPTIONS}
        steps["validation"] = options.pop("validation", None)
        fit = solve_stochastic(X, y, self.alpha, **steps, **options)
        stream = Stream(X.shape[1], generator(self.random_state))
        stream.coef, stream.intercept, self.history_ = fit.coef, fit.intercept, fit.history
        shared, target = _read(X, y, options)
        stream.observe(target, shared, self._settings(), fit.n_iter)
        self._publish(stream)
        return fit

    def _adopt(self, stream: Stream) -> None:
        """Go on from the attributes, which users may have set."""
        if self.coef_ is not stream.coef:
            stream.coef = vector(self.coef_, "coef_", len(stream.coef), "feature").copy()
        stream.intercept = number(self.intercept_, "intercept_", -np.inf)

    def _publish(self, stream: Stream) -> None:
        self._stream, self.n_samples_seen_ = stream, stream.n_rows
        self.coef_, self.intercept_ = stream.coef, stream.intercept


def _read(X: Matrix, y: Any, given: dict[str, Any]) -> tuple[Options, Floats]:
    options = Options(read_stored(X, "StreamingElasticNet"), **given)
    return options, read_targets(y, options).values[0]
