"""The surface's hyperparameters: their prior, the points that they make of rows, and the gradient.

Each numeric input has a learnt monotone warp, which starts halfway between its values and its
ranks and can gather into a step. Each part of the kernel then reads each input at its own scale.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from partita.arrays import Floats
from partita.trend.inputs import SEGMENTS, Encoded, Inputs

Kernel: TypeAlias = tuple[list[int], list[float]]

# The rows of `scales`. The first two make up the kernel's linear part.
_PLAIN, _WARPED, _ADDITIVE, _SMOOTH, _ROUGH = range(5)
_INTERCEPT_SD = 2.0
_WIDTH = np.sqrt(12)  # That of a uniform law with unit variance.
_WAVES = np.cos(np.pi * np.outer([1, 2], np.arange(SEGMENTS) + 0.5) / SEGMENTS)
_HEAVY_TAILS = 2.0  # The degrees of freedom of the prior on `steps`.
SD = dict(parts=1.5, columns=1.0, by_part=1.0, inputs=0.5, raw=0.5, waves=0.3, steps=0.3, amp=2.0)
PACE = dict(parts=0.5, columns=0.5, by_part=0.7, inputs=0.3, raw=0.3, waves=0.3, steps=0.7)
INIT = dict(lin=-0.7, warped=-1.5, add=-1.5, smooth=0.0, rough=0.0, s1=-1.5, s2=-2.5, noise=-2.0)


class Prior:
    """Names the stretches of a vector of hyperparameters, and holds their prior."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        columns, warped = inputs.n_columns, inputs.n_warped
        # More columns share the same total variance and distance.
        parts = np.array(
            [INIT[k] for k in ("lin", "warped", "add", "smooth", "rough")]
        ) - 0.5 * np.log(max(columns, 1))
        means_and_sds = {
            # These four add up to the log scale of an input in a part.
            "parts": (parts, SD["parts"]),
            "columns": (np.zeros(columns), SD["columns"]),
            "by_part": (np.zeros((5, columns)), SD["by_part"]),
            "inputs": (np.zeros(len(inputs.owners)), SD["inputs"]),
            # These three make the log slopes of a warp: 0 in `raw` gives ranks, and 1 values.
            "raw": (np.full(warped, 0.6), SD["raw"]),
            "waves": (np.zeros((warped, len(_WAVES))), SD["waves"]),
            "steps": (np.zeros((warped, SEGMENTS)), SD["steps"]),
            # Log variances: of the smooth and rough parts, between subjects, and of the noise.
            "variances": (np.array([INIT["s1"], INIT["s2"], -2.0, INIT["noise"]]), SD["amp"]),
            "missing": (np.full(columns, -4.0), 1.5),
        }
        self.mean = np.concatenate([mean.ravel() for mean, _ in means_and_sds.values()])
        self._sd = np.concatenate([np.full(mean.size, sd) for mean, sd in means_and_sds.values()])
        self._places, end = {}, 0
        for name, (mean, _) in means_and_sds.items():
            self._places[name] = (slice(end, end := end + mean.size), mean.shape)
        self.pace = np.ones_like(self.mean)
        """Each hyperparameter's relative step size."""
        for name, pace in PACE.items():
            self.named(self.pace)[name][:] = pace

    def named(self, vector: Floats) -> dict[str, Floats]:
        """Views of the stretches."""
        return {name: vector[at].reshape(shape) for name, (at, shape) in self._places.items()}

    def gradient(self, vector: Floats) -> Floats:
        """Of the log density."""
        z = (vector - self.mean) / self._sd
        steps = z[self._places["steps"][0]]
        steps *= (_HEAVY_TAILS + 1) / (_HEAVY_TAILS + steps**2)
        return np.asarray(-z / self._sd)


class Parameters:
    """One value of the hyperparameters."""

    LEAST_NOISE = 1e-5

    def __init__(self, prior: Prior, vector: Floats, unit_noise: bool) -> None:
        self._prior, self.vector, self._unit_noise = prior, vector, unit_noise
        inputs, named = prior.inputs, prior.named(vector)
        by_column = named["parts"][:, None] + named["columns"] + named["by_part"]
        self._scales = np.exp(by_column[:, inputs.owners] + named["inputs"])
        self._skews = inputs.log_widths - inputs.log_ranks
        logs = inputs.log_ranks + named["raw"][:, None] * self._skews
        logs = np.where(inputs.used, logs + named["waves"] @ _WAVES + named["steps"], -np.inf)
        rises = np.exp(logs - logs.max(axis=1, keepdims=True))
        self._rises = rises / rises.sum(axis=1, keepdims=True)
        self._variances = np.exp(named["variances"])
        self.between = float(self._variances[2])
        self.noise = 1.0 if unit_noise else float(self._variances[3]) + self.LEAST_NOISE
        self.missing = np.exp(named["missing"]) * inputs.has_missing
        """What a missing value in each column adds to a row's variance."""

    def kernel(self, n_shared: int = 0) -> Kernel:
        """The kernel of `points` with so many shared columns."""
        n, warped = self._scales.shape[1], self._prior.inputs.n_warped
        return [1 + n_shared + n + warped, warped, n, n], self._variances[:2].tolist()

    def _warp(self, rows: Encoded) -> Floats:
        starts = np.cumsum(self._rises, axis=1) - self._rises - 0.5
        warped = starts.take(rows.segment) + rows.fraction * self._rises.take(rows.segment)
        return np.hstack([_WIDTH * (warped + rows.beyond), rows.plain[:, warped.shape[1] :]])

    def points(self, rows: Encoded, shared: Floats | None = None) -> Floats:
        """The rows as the kernel reads them. `shared` columns join its linear part."""
        inputs, scales, warped = self._warp(rows), self._scales, rows.segment.shape[1]
        return np.hstack(
            [
                np.full((len(inputs), 1), _INTERCEPT_SD),
                inputs[:, :0] if shared is None else shared,
                rows.plain * scales[_PLAIN],
                inputs[:, :warped] * scales[_WARPED, :warped],
                inputs[:, :warped] * scales[_ADDITIVE, :warped] ** 2,
                inputs * scales[_SMOOTH],
                inputs * scales[_ROUGH],
            ]
        )

    def gradient(
        self, rows: Encoded, points: Floats, by_point: Floats, by_variance: Floats, by_noise: Floats
    ) -> Floats:
        """The chain rule, from the gradients in the points, variances and each row's noise."""
        inputs, result = self._prior.inputs, np.zeros_like(self.vector)
        named, n, warped = self._prior.named(result), len(inputs.owners), inputs.n_warped
        by_scale, by_warped = np.zeros((5, n)), np.zeros((len(points), warped))
        stretches, end = (points * by_point).sum(axis=0), points.shape[1] - 3 * n - 2 * warped
        for part, width in enumerate([n, warped, warped, n, n]):
            start, end, power = end, end + width, 2 if part == _ADDITIVE else 1
            by_scale[part, :width] = power * stretches[start:end]
            if part != _PLAIN:
                by_warped += (
                    by_point[:, start : start + warped] * self._scales[part, :warped] ** power
                )
        np.add.at(named["by_part"].T, inputs.owners, by_scale.T)
        named["parts"][:], named["inputs"][:] = by_scale.sum(axis=1), by_scale.sum(axis=0)
        named["columns"][:] = named["by_part"].sum(axis=0)

        whole, partly = (
            np.bincount(rows.segment.ravel(), w.ravel(), self._rises.size).reshape(-1, SEGMENTS)
            for w in (by_warped, by_warped * rows.fraction)
        )
        by_rise = _WIDTH * (partly + whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1))
        by_log = self._rises * (by_rise - (by_rise * self._rises).sum(axis=1, keepdims=True))
        named["steps"][:], named["waves"][:] = by_log, by_log @ _WAVES.T
        named["raw"][:] = (by_log * self._skews).sum(axis=1)

        noise = 0.0 if self._unit_noise else by_noise.sum()
        named["variances"][:] = np.append(by_variance, noise) * self._variances
        named["missing"][:] = by_noise @ rows.missing * self.missing
        return result

    def neighbourhood(self, rows: Encoded) -> Floats:
        """Coordinates in which nearby rows are the most informative of each other."""
        weights = self._variances[:2] @ self._scales[[_SMOOTH, _ROUGH]] ** 2
        return np.asarray(self._warp(rows) * np.sqrt(weights))
