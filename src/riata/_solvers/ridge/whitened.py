"""Least squares by products alone, where alpha is too small beside X to prove an answer.

With H = Z' Z + alpha I and gradient g, the objective's excess is g' H^-1 g / 2. That is at most
g' P g / (2 floor), for a preconditioner P and a floor under the eigenvalues of P H.

P scales columns to length 1, and whitens a block of those that are nearly dependent. The floor
comes from a random vector, which conjugate gradients reduce until Z maps it to rounding. They
multiply its part along an eigenvalue e by prod(1 - e / root), which is near 1 for any e under
1 / sum(1 / root). So the only directions down there are those in which columns are dependent.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import linalg

from riata._design.matrix_free.probing import probe_generator
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.ridge.numerics import DEPENDENT, EPSILON, HARMLESS, NOISE, squares
from riata._solvers.ridge.standard import StandardForm

FIRST_STEPS = 256  # that a probe is given before the block is widened; then four times as many
RESTARTS = 4  # of a probe, from a fresh residual, since the one that the steps update drifts
LOW_FLOOR = 1e-7  # a lower floor is accepted only once the block cannot be widened
CANDIDATES = 128  # columns of each kind that are tried for the block at once
LARGEST_BLOCK = 2**24  # entries in a copy of the block and its candidates
INFLATION = 100  # of a coefficient's variance, past which its column is nearly dependent
MOST_SHORTENINGS = 50
LEAST_NULL_PART = 1e-6  # of the first: one that is smaller is mostly rounding, and leads astray


class Step(NamedTuple):
    u: Floats
    size: float  # the root of twice the objective
    energy: float  # g' P g
    reciprocals: float  # sum(1 / root)


class Whitened:
    """Vectors are 1-D, and targets have length 1 at most."""

    def __init__(self, form: StandardForm) -> None:
        self.form = form
        self.block: Integers = np.empty(0, np.intp)
        self.triangle: Floats = np.empty((0, 0))  # R of the block's columns
        self.alpha, self.floor = np.nan, 0.0  # a floor of 0 proves nothing
        self.patience = 0  # steps that are enough for a solve
        self.allowed = 0.0  # steps that the search for the floor could take

    def prepare(self, alpha: float, runner: Runner, most: float = np.inf) -> None:
        """Find P and the floor, in about `most` steps."""
        most = min(most, self.form.options.max_iter)
        if alpha == self.alpha and (self.floor > 0 or most <= self.allowed):
            return
        self.alpha, self.allowed, self.floor = alpha, most, 0.0
        random, total, limit, least = probe_generator(), 0, FIRST_STEPS, LOW_FLOOR
        while total < most:
            self._factor()
            probe = random.standard_normal(len(self.unit)) * self.unit
            limit = int(min(limit, most - total))
            rest, self.floor, steps = self._annihilate(probe, limit, least, runner)
            total, self.patience = total + steps + 1, 2 * steps + 16
            if self.floor > 0:
                break
            is_wider = self._widen(rest)
            if not is_wider and steps < limit and least == 0:
                break  # rounding ended the probe, and would again
            if steps == limit:
                limit *= 4
            least = LOW_FLOOR if is_wider else 0.0
        self._factor()

    def gap(self, t: Floats, u: Floats, enough: float, runner: Runner) -> float:
        """Steps measure g' H^-1 g / 2, and the floor bounds the rest. `enough` ends them."""
        form, alpha = self.form, self.alpha
        if self.floor == 0:
            return np.inf
        residual = self._residual(t, u, runner)
        gradient = form.scan(residual[None], runner)[0] - alpha * u
        # The gradient's own rounding is unknown, so more of the same size is added.
        rounding = 2 * EPSILON * np.sqrt(squares(residual)) * form.term_sizes
        gradient += rounding * probe_generator().choice([-1.0, 1.0], len(u))
        direction, last, measured, bound = np.zeros_like(u), 1.0, 0.0, np.inf
        for _ in range(self.patience):
            scaled, energy = self._precondition(gradient)
            bound = min(bound, measured + energy / self.floor / 2)
            if not bound > max(enough, 1.1 * measured):
                break
            direction, last = scaled + energy / last * direction, energy
            product = form.multiply(direction[None], runner)
            length = energy / float(squares(product[0]) + alpha * squares(direction))
            gradient -= length * (form.scan(product, runner)[0] + alpha * direction)
            measured += length * energy / 2
        return bound

    def solve(self, t: Floats, alpha: float, runner: Runner) -> tuple[Floats, int]:
        """u, as accurate as rounding allows, and the number of steps."""
        self.prepare(alpha, runner)
        u, count = np.zeros(len(self.unit)), 0
        for _ in range(2):  # the second time starts from a fresh residual
            least = np.inf
            for step in islice(self._steps(t, u, NOISE, runner), self.patience):
                count += 1
                if step.energy < least:  # steps past convergence can diverge
                    u, least = step.u, step.energy
        return u, count

    def shortened(self, u: Floats, runner: Runner) -> Floats:
        """The u of least norm with the same fit, by conjugate gradients within Z's null space.

        The block's coefficients are too large and uncertain to count in that norm.
        """
        counted = self.unit > 0
        counted[self.block] = False
        direction, last, first = np.zeros_like(u), 1.0, 0.0
        for _ in range(MOST_SHORTENINGS):
            pull = u * counted
            null = self._null_part(pull * self.unit**2, runner)
            energy, size = float(pull @ null), float(np.linalg.norm(null * self.lengths))
            first = first or size
            if not (energy > 0 and size > LEAST_NULL_PART * first):
                break
            direction, last = null + energy / last * direction, energy
            step = direction * (pull @ direction / squares(direction * counted))
            if not squares(self.form.multiply(step[None], runner)[0]) <= HARMLESS**2:
                break
            u = u - step
            if squares(step * counted) <= HARMLESS**2 * squares(pull):
                break
        return u

    def _null_part(self, vector: Floats, runner: Runner) -> Floats:
        sizes = np.abs(vector * self.lengths)
        if not sizes.any():
            return vector
        typical = np.median(sizes[sizes > 0])
        rest, floor, _ = self._annihilate(vector / typical, 2 * self.patience, 0.0, runner)
        is_null = floor > 0 and squares(rest * self.lengths) > HARMLESS**2
        return np.asarray(rest * typical * is_null)

    def _annihilate(
        self, vector: Floats, limit: int, least: float, runner: Runner
    ) -> tuple[Floats, float, int]:
        """What steps leave of a vector, the floor that they prove, and their number.

        They give up, with a floor of 0, at `limit` steps or before the floor falls below `least`.
        """
        zero, reciprocals, count = np.zeros(len(self.form.roots)), 1.0, 0
        for _ in range(RESTARTS):
            rounding = NOISE * float(np.linalg.norm(vector * self.form.term_sizes))
            enough, before = max(rounding, DEPENDENT / 4), reciprocals
            for number, step in enumerate(self._steps(zero, vector, enough / 2, runner)):
                if number == 0 and step.size <= enough:
                    return vector, 1 / reciprocals, count
                reciprocals = before + step.reciprocals
                if count == limit or reciprocals * least > 1:
                    return vector, 0.0, count
                vector, count = step.u, count + 1
        return vector, 0.0, count

    def _steps(self, t: Floats, u: Floats, enough: float, runner: Runner) -> Iterator[Step]:
        """CGLS (Hestenes and Stiefel, 1952), until `size` is `enough` or the gradient is noise."""
        form, alpha = self.form, self.alpha
        residual = self._residual(t, u, runner)
        direction, last, slope, reciprocals = np.zeros_like(u), 1.0, 0.0, 0.0
        while True:
            gradient = form.scan(residual[None], runner)[0] - alpha * u
            scaled, energy = self._precondition(gradient)
            size = float(np.sqrt(squares(residual) + alpha * squares(u)))
            yield Step(u, size, energy, reciprocals)
            if not (size > enough and energy > (self.noise * size) ** 2):
                return
            # `slope` is what the direction would be along an eigenvalue of 0.
            direction, slope = scaled + energy / last * direction, 1 + energy / last * slope
            product, last = form.multiply(direction[None], runner)[0], energy
            length = float(gradient @ direction / (squares(product) + alpha * squares(direction)))
            u, residual = u + length * direction, residual - length * product
            reciprocals += abs(length) * slope

    def _residual(self, t: Floats, u: Floats, runner: Runner) -> Floats:
        """Projected again, since no step can remove what rounding leaves along Q."""
        return self.form.project(t - self.form.multiply(u[None], runner)[0])

    def _precondition(self, gradient: Floats) -> tuple[Floats, float]:
        """P g and g' P g."""
        half = gradient * self.unit
        half[self.block] = half[self.block] @ self.whitening
        energy = float(squares(half))
        half[self.block] = self.whitening @ half[self.block]
        return half * self.unit, energy

    def _factor(self) -> None:
        """Set P, and the rounding error in its measure of a gradient, per unit of residual."""
        form = self.form
        self.lengths = np.hypot(form.norms, np.sqrt(self.alpha)) * (form.scale > 0)
        self.unit = np.divide(1, self.lengths, out=np.zeros(len(form.scale)), where=form.scale > 0)
        self.whitening = self._whitening(self.triangle, self.block)
        errors = form.term_sizes * self.unit
        errors[self.block] *= np.sqrt(squares(self.whitening))
        self.noise = EPSILON * float(np.sqrt(squares(errors)))

    def _whitening(self, triangle: Floats, features: Integers) -> Floats:
        """W that makes these columns orthonormal, but leaves alone their dependent combinations."""
        stacked = np.r_[triangle, np.sqrt(self.alpha) * np.eye(len(features))] * self.unit[features]
        _, sizes, right = np.linalg.svd(stacked, full_matrices=False)
        return np.asarray(right.T / np.where(sizes > DEPENDENT / 16, sizes, 1))

    def _widen(self, rest: Floats) -> bool:
        """Try the densest columns, and those that hold what a probe left. Say if any were added."""
        form, live = self.form, self.form.live
        count = min(CANDIDATES, max(LARGEST_BLOCK // len(form.roots) // 4, 16))
        if len(self.block) > 2 * count:
            return False
        outside = np.setdiff1d(live, self.block)
        merits = np.abs(rest * self.lengths), form.design.column_sizes()
        candidates = [outside[np.argsort(-each[outside], kind="stable")[:count]] for each in merits]
        features = np.unique(np.concatenate([self.block, *candidates]))
        columns = form.project(form.columns(features).T * form.roots)
        triangle = np.asarray(linalg.qr(columns.T, overwrite_a=True, mode="raw")[1], float)
        is_kept = squares(self._whitening(triangle, features)) > INFLATION
        is_kept |= np.isin(features, self.block)
        before, self.block, self.triangle = len(self.block), features[is_kept], triangle[:, is_kept]
        return len(self.block) > before
