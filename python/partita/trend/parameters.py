"""The surface's hyperparameters: their prior, the points that they make of rows, and the gradient.

Each numeric input has a learnt monotone warp, which starts halfway between its values and its
ranks and can gather into a step. Each part of the kernel then reads each input at its own scale.
"""

import numpy as np
from numpy.polynomial import legendre

from partita.arrays import Floats
from partita.trend.inputs import SEGMENTS, Encoded, Inputs

type Kernel = tuple[list[int], list[float]]

LARGEST = 15.0
"""No hyperparameter goes further from 0."""

# The rows of `scales`. The first three make up the kernel's linear part.
_PLAIN, _WARPED, _CURVED, _ADDITIVE, _SMOOTH, _ROUGH, _FINE = range(7)
_INTERCEPT_SD = 2.0
_FIRST_NOISE = 0.7
_LEAST_NOISE = 1e-5
_WIDTH = np.sqrt(12)  # That of a uniform law with unit variance.
_WAVES = np.cos(np.pi * np.outer([1, 2], np.arange(SEGMENTS) + 0.5) / SEGMENTS)
# Smooth curves in one warped input: Legendre polynomials from degree 2, ever smaller.
_DEGREE = 7
_CURVES = np.diag(np.sqrt(2 * np.arange(_DEGREE + 1) + 1) * 0.55 ** np.arange(-2, _DEGREE - 1))[
    :, 2:
]
_CURVE_SLOPES = legendre.legder(_CURVES)
_HEAVY_TAILS = 2.0  # The degrees of freedom of the prior on `steps`.
# The prior's centre: a nearly linear surface, whose fine part has short scales and little variance.
_LOG_SCALES = np.array([-0.5, -1.7, -1.5, -2.0, -0.7, -0.7, 1.2])
_LOG_VARIANCES = np.array([-1.8, -2.5, -5.5, -2.0, -2.5])
# A column with no broad effect may still matter in fine detail, so that part judges it afresh.
_FOLLOWS_COLUMN = np.arange(7) != _FINE


class Prior:
    """Names the stretches of a vector of hyperparameters, and holds their prior."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        columns, warped = inputs.n_columns, inputs.n_warped
        # More columns share the same total variance and distance.
        parts = _LOG_SCALES - 0.5 * np.log(columns)
        # Each stretch's prior mean and standard deviation, and its relative step size.
        stretches = {
            # These four add up to the log scale of an input in a part.
            "parts": (parts, 1.5, 0.5),
            "columns": (np.zeros(columns), 0.75, 0.5),
            "by_part": (np.zeros((len(parts), columns)), 0.8, 0.7),
            "inputs": (np.zeros(len(inputs.owners)), 0.3, 0.3),
            # These three make the log slopes of a warp: 0 in `raw` gives ranks, and 1 values.
            "raw": (np.full(warped, 0.6), 0.35, 0.3),
            "waves": (np.zeros((warped, len(_WAVES))), 0.3, 0.3),
            "steps": (np.zeros((warped, SEGMENTS)), 0.2, 1.0),
            # Log variances: of the last three parts, between subjects, and of the noise.
            "variances": (_LOG_VARIANCES, 2.0, 1.0),
            # The slopes of the log noise in the inputs, and what missing values add to it.
            "unequal": (np.zeros(len(inputs.owners)), 0.35 / np.sqrt(columns), 0.3),
            "missing": (np.full(columns, -4.0), 1.5, 1.0),
        }
        self._places, end = {}, 0
        for name, (mean, _, _) in stretches.items():
            self._places[name] = (slice(end, end := end + mean.size), mean.shape)
        means, sds, paces = zip(*stretches.values(), strict=True)
        self.mean: Floats = np.concatenate([mean.ravel() for mean in means])
        self._sd, self.pace = np.repeat([sds, paces], [mean.size for mean in means], axis=1)

    def named(self, vector: Floats) -> dict[str, Floats]:
        """Views of the stretches."""
        return {name: vector[at].reshape(shape) for name, (at, shape) in self._places.items()}

    def start(self, noise: float) -> Floats:
        """The prior's centre, with most of a linear fit's noise. Starting with too little noise
        would let the fine part take its place."""
        vector = self.mean.copy()
        self.named(vector)["variances"][-1] = np.log(_FIRST_NOISE * noise)
        return vector

    def gradient(self, vector: Floats) -> Floats:
        """Of the log density."""
        z = (vector - self.mean) / self._sd
        steps = z[self._places["steps"][0]]
        steps *= (_HEAVY_TAILS + 1) / (_HEAVY_TAILS + steps**2)
        return np.asarray(-z / self._sd)


class Parameters:
    """One value of the hyperparameters."""

    def __init__(self, prior: Prior, vector: Floats, unit_noise: bool) -> None:
        self._prior, self.vector, self._unit_noise = prior, vector, unit_noise
        inputs, named = prior.inputs, prior.named(vector)
        by_column = (
            named["parts"][:, None] + _FOLLOWS_COLUMN[:, None] * named["columns"] + named["by_part"]
        )
        self._scales = np.exp(by_column[:, inputs.owners] + named["inputs"])
        self._skews = inputs.log_widths - inputs.log_ranks
        logs = inputs.log_ranks + named["raw"][:, None] * self._skews
        logs = np.where(inputs.used, logs + named["waves"] @ _WAVES + named["steps"], -np.inf)
        rises = np.exp(logs - logs.max(axis=1, keepdims=True))
        self._rises = rises / rises.sum(axis=1, keepdims=True)
        self._variances = np.exp(named["variances"])
        self.between = float(self._variances[3])
        self._unequal = named["unequal"]
        self.missing = np.exp(named["missing"]) * inputs.has_missing
        """What a missing value in each column adds to a row's variance."""

    def kernel(self, n_shared: int = 0) -> Kernel:
        """The kernel of `points` with so many shared columns."""
        n, warped = self._scales.shape[1], self._prior.inputs.n_warped
        return [1 + n_shared + n + _DEGREE * warped, warped, n, n, n], self._variances[:3].tolist()

    def _ranks(self, rows: Encoded) -> Floats:
        """The inputs by their segments of quantiles, so that no far value counts for much."""
        places = (rows.segment % SEGMENTS + rows.fraction) / self._prior.inputs.used.sum(axis=1)
        return np.hstack([_WIDTH * (places - 0.5), rows.plain[:, places.shape[1] :]])

    def noise(self, rows: Encoded) -> Floats:
        """Each row's noise variance. Letting it vary keeps noisy rows from bending the surface."""
        if self._unit_noise:
            return np.ones(len(rows.plain))
        logs = np.clip(self._ranks(rows) @ self._unequal, -LARGEST, LARGEST)
        return np.asarray(self._variances[4] * np.exp(logs) + _LEAST_NOISE)

    def _warp(self, rows: Encoded) -> Floats:
        starts = np.cumsum(self._rises, axis=1) - self._rises - 0.5
        warped = starts.take(rows.segment) + rows.fraction * self._rises.take(rows.segment)
        return np.hstack([_WIDTH * (warped + rows.beyond), rows.plain[:, warped.shape[1] :]])

    def points(self, rows: Encoded, shared: Floats | None = None) -> Floats:
        """The rows as the kernel reads them. `shared` columns join its linear part."""
        inputs, scales, warped = self._warp(rows), self._scales, rows.segment.shape[1]
        curves = _polynomials(inputs[:, :warped], rows, _CURVES) * scales[_CURVED, :warped, None]
        return np.hstack(
            [
                np.full((len(inputs), 1), _INTERCEPT_SD),
                inputs[:, :0] if shared is None else shared,
                curves.reshape(len(inputs), warped * (_DEGREE - 1)),
                rows.plain * scales[_PLAIN],
                inputs[:, :warped] * scales[_WARPED, :warped],
                inputs[:, :warped] * scales[_ADDITIVE, :warped] ** 2,
                inputs * scales[_SMOOTH],
                inputs * scales[_ROUGH],
                inputs * scales[_FINE],
            ]
        )

    def gradient(
        self, rows: Encoded, points: Floats, by_point: Floats, by_variance: Floats, by_noise: Floats
    ) -> Floats:
        """The chain rule, from the gradients in the points, variances and each row's noise."""
        inputs, result = self._prior.inputs, np.zeros_like(self.vector)
        named, n, warped = self._prior.named(result), len(inputs.owners), inputs.n_warped
        by_scale, by_warped = np.zeros((7, n)), np.zeros((len(points), warped))
        stretches, end = (points * by_point).sum(axis=0), points.shape[1] - 4 * n - 2 * warped
        curved = slice(end - warped * (_DEGREE - 1), end)
        by_scale[_CURVED, :warped] = stretches[curved].reshape(warped, _DEGREE - 1).sum(axis=1)
        slopes = _polynomials(self._warp(rows)[:, :warped], rows, _CURVE_SLOPES)
        by_warped += (slopes * by_point[:, curved].reshape(slopes.shape)).sum(axis=2)
        by_warped *= self._scales[_CURVED, :warped] * 2 / _WIDTH
        widths = {_PLAIN: n, _WARPED: warped, _ADDITIVE: warped, _SMOOTH: n, _ROUGH: n, _FINE: n}
        for part, width in widths.items():
            start, end, power = end, end + width, 2 if part == _ADDITIVE else 1
            by_scale[part, :width] = power * stretches[start:end]
            if part != _PLAIN:
                by_warped += (
                    by_point[:, start : start + warped] * self._scales[part, :warped] ** power
                )
        np.add.at(named["by_part"].T, inputs.owners, by_scale.T)
        named["parts"][:], named["inputs"][:] = by_scale.sum(axis=1), by_scale.sum(axis=0)
        named["columns"][:] = _FOLLOWS_COLUMN @ named["by_part"]

        whole, partly = (
            np.bincount(rows.segment.ravel(), w.ravel(), self._rises.size).reshape(-1, SEGMENTS)
            for w in (by_warped, by_warped * rows.fraction)
        )
        by_rise = _WIDTH * (partly + whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1))
        by_log = self._rises * (by_rise - (by_rise * self._rises).sum(axis=1, keepdims=True))
        named["steps"][:], named["waves"][:] = by_log, by_log @ _WAVES.T
        named["raw"][:] = (by_log * self._skews).sum(axis=1)

        named["variances"][:-1] = by_variance * self._variances[:-1]
        if not self._unit_noise:
            by_log_noise = by_noise * (self.noise(rows) - _LEAST_NOISE)
            named["variances"][-1] = by_log_noise.sum()
            named["unequal"][:] = by_log_noise @ self._ranks(rows)
        named["missing"][:] = by_noise @ rows.missing * self.missing
        return result

    def neighbourhood(self, rows: Encoded) -> Floats:
        """Coordinates in which nearby rows are the most informative of each other."""
        weights = self._variances[:3] @ self._scales[_SMOOTH:] ** 2
        return np.asarray(self._warp(rows) * np.sqrt(weights))


def _polynomials(warped: Floats, rows: Encoded, coefficients: Floats) -> Floats:
    """(rows, warped inputs, polynomials), held level outside the training range."""
    inside = 2 * (warped / _WIDTH - rows.beyond)
    values = legendre.legvander(inside.ravel(), len(coefficients) - 1) @ coefficients
    return np.asarray(values.reshape(*inside.shape, coefficients.shape[1]))
