"""A Gaussian process given one value of the hyperparameters and all the training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partita import _core
from partita.arrays import Floats, Integers
from partita.trend import limits
from partita.trend.blocks import Blocks
from partita.trend.inputs import Encoded
from partita.trend.learning import SHARED_SD
from partita.trend.parameters import Parameters
from partita.trend.training import Training

INDUCING_POINTS = 300
_PASSES = 2
"""Of expectation propagation over all rows, from the linear fit's sites."""


@dataclass(frozen=True)
class Observed:
    """What the processes of one trend have in common."""

    encoded: Encoded
    shared: Floats
    subjects: Integers


class Process:
    """It smooths the response and each shared column alike.

    `sites` holds each row's response, and its variance given the surface and the subject.
    """

    def __init__(
        self, parameters: Parameters, observed: Observed, sites: Floats, effects: Floats
    ) -> None:
        self.effects = effects
        """The shared columns' coefficients."""
        self.parameters, self.sites, self._observed = parameters, sites, observed
        subjects = observed.subjects
        self._between = parameters.between if subjects[-1] + 1 < len(subjects) else 0.0
        self._blocks = Blocks(parameters.neighbourhood(observed.encoded), subjects)
        self._surface: _core.Surface | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_surface": None}

    def _factored(self, threads: int | None) -> _core.Surface:
        if self._surface is None:
            observed, order = self._observed, self._blocks.order
            spaced = np.linspace(0, len(order) - 1, min(INDUCING_POINTS, len(order)))
            self._surface = _core.Surface(
                self.parameters.kernel(),
                self.parameters.points(observed.encoded[order]),
                np.column_stack([self.sites[:, 0], observed.shared])[order],
                (self.sites[order, 1], observed.subjects[order], self._between),
                self._blocks.edges,
                spaced.astype(int).tolist(),
                threads,
            )
        return self._surface

    def left_out(self, threads: int | None, by_subject: bool = True) -> Floats:
        """(rows, smooths + 1): each row's smooths and then variance, given the other subjects."""
        table = np.empty((len(self.sites), self._observed.shared.shape[1] + 2))
        table[self._blocks.order] = self._factored(threads).left_out(by_subject, threads)
        return table

    def sums(self, rows: Encoded, weights: list[float], threads: int | None) -> Floats:
        """The same for weighted sums over each run of `len(weights)` new rows."""
        blocks = self._blocks.of(self.parameters.neighbourhood(rows))
        return self._factored(threads).sums(self.parameters.points(rows), blocks, weights, threads)

    @classmethod
    def settle(
        cls,
        parameters: Parameters,
        observed: Observed,
        data: Training,
        sites: Floats,
        threads: int | None,
    ) -> tuple[Process, Floats, Floats]:
        """Runs expectation propagation. Returns the process, its `left_out`, and the mean and
        variance of each row's latent response given the other subjects."""
        own_noise = parameters.noise(observed.encoded)
        noise = own_noise + data.extra + observed.encoded.missing @ parameters.missing
        process = cls(parameters, observed, sites, np.zeros(data.shared.shape[1]))
        for remaining in reversed(range(1 if data.is_exact else 1 + _PASSES)):
            process.sites = np.column_stack([sites[:, 0], sites[:, 1] + noise])
            process._surface = None
            table = process.left_out(threads, by_subject=False)
            process.effects = process._shared_effects(table, data)
            mean = table[:, 0] + (data.shared - table[:, 1:-1]) @ process.effects
            if remaining:
                sites = limits.damped(sites, limits.sites(data.limits, mean, table[:, -1] + noise))
        if data.has_subjects:
            table = process.left_out(threads)
            mean = table[:, 0] + (data.shared - table[:, 1:-1]) @ process.effects
        # One noise for all rows, so that only a better mean outscores the linear fit.
        variance = table[:, -1] + noise - own_noise + np.median(own_noise) + process._between
        return process, table, np.column_stack([mean, variance])

    def _shared_effects(self, table: Floats, data: Training) -> Floats:
        """Generalised least squares: a left-out residual over its variance is a row of K⁻¹y."""
        targets = np.column_stack([self.sites[:, 0], data.shared])
        weights = (targets - table[:, :-1]) / (table[:, -1] + self.sites[:, 1])[:, None]
        cross = data.shared.T @ weights
        ridge = np.diag(data.shared.var(axis=0)) / SHARED_SD**2
        return np.asarray(np.linalg.lstsq(cross[:, 1:] + ridge, cross[:, 0])[0])
