"""The baseline hazard that a survival fit keeps, and the curves that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata._inputs.arrays import floats, label_array
from riata._kernels.types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Baseline:
    """The hazard of a row whose linear predictor is 0. It is indexed as a path is."""

    times: Floats  # of the events, rising within each stratum
    start: Integers  # of each stratum in `times`, and then the end
    strata: NDArray[Any] | None  # their sorted labels
    ties: str
    log_hazards: Floats  # at each of `times`; for a path, alphas x times
    event_share: float = 1.0  # of the rows' weight

    def __getitem__(self, alphas: Any) -> Baseline:
        return replace(self, log_hazards=self.log_hazards[alphas].copy())

    def options(self, caller: str, given: dict[str, Any]) -> dict[str, Any]:
        """The `given` options with the fit's ties, for a function that forms risk sets again."""
        if self.strata is not None and "strata" not in given:
            raise ValueError(f"the fit had strata: pass strata to {caller} too, or strata=None")
        return {"ties": self.ties} | given

    def survival(self, eta: Floats, times: Any, strata: Any) -> Floats:
        """exp(-cumulative hazard), with the times on an axis after those of `eta`."""
        times = np.atleast_1d(floats(times, "times", allow_infinite=True))
        if times.ndim != 1:
            raise ValueError(f"times must be a list of numbers, but has shape {times.shape}")
        out = np.empty((*eta.shape, len(times)))
        for stratum, rows in self._rows_by_stratum(strata, len(eta)):
            own = slice(*self.start[stratum : stratum + 2])
            steps = np.insert(self.log_hazards[..., own], 0, -np.inf, axis=-1)
            passed = np.searchsorted(self.times[own], times, "right")
            out[rows] = eta[rows, ..., None] + np.logaddexp.accumulate(steps, axis=-1)[..., passed]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(out))

    def _rows_by_stratum(self, strata: Any, n: int) -> list[tuple[int, Any]]:
        if self.strata is None or strata is None:
            if self.strata is not strata:
                had = "no strata" if self.strata is None else "strata, so it needs them to predict"
                raise ValueError(f"this model was fitted with {had}")
            return [(0, slice(None))]
        labels = label_array(strata, "strata").ravel()
        if len(labels) not in (1, n):
            raise ValueError(f"strata needs one label per row of X ({n}), not {len(labels)}")
        numbers = {label: k for k, label in enumerate(self.strata.tolist())}
        found: dict[int, list[int]] = {}
        for row, label in enumerate(np.broadcast_to(labels, n).tolist()):
            if label not in numbers:
                raise ValueError(f"strata has the label {label!r}, which the fit has not seen")
            found.setdefault(numbers[label], []).append(row)
        return list(found.items())
