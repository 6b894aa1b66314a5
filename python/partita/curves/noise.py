"""What neighbouring rows say of the noise, before any runs are known. Rows come in order of x."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partita.arrays import Floats, Integers
from partita.data.scales import is_wild

_MEDIAN_STEP = 0.954
"""The median size of the difference of two standard normal variables."""
_WINDOW = 25
"""The rows on each side that give the local noise."""
_LONE_OUTLIER, _IN_HEAVY_TAIL = 4.0, 3.0
"""Standard deviations beyond the nearer neighbour."""
_AT_AN_END = 1.6
"""An end has only one neighbour, and may be where a change begins, so it must lie farther out."""
_OUTLIER_DF = 5.0
_HEAVY_WIDTH = 9
"""Under heavy tails, up to half this many rows together can be outliers."""


def spread(values: Floats) -> float:
    """The root mean square of the values that are not wild."""
    usual = values[~is_wild(values)]
    return math.sqrt(usual @ usual / len(usual)) if len(usual) else 0.0


def deviation(x: Floats, y: Floats) -> float:
    """A rough noise deviation, from how far each row lies off the line between its neighbours."""
    if len(y) < 5:
        return 0.5
    width = x[2:] - x[:-2]
    left = np.divide(x[2:] - x[1:-1], width, out=np.full(len(width), 0.5), where=width > 0)
    residuals = y[1:-1] - left * y[:-2] - (1 - left) * y[2:]
    return spread(residuals / np.sqrt(1 + left**2 + (1 - left) ** 2))


def blur_of_ties(y: Floats, noise: float) -> Floats:
    """The variance of the interval that each response stands for.

    That is its cell of the grid that the responses are rounded to. A value that recurs with
    probability p, such as no rain, stands for p times the noise, so that a stretch of it earns no
    more than p a row.
    """
    values, index, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(values) in (1, len(y)):
        return np.zeros(len(y))
    gaps = np.diff(values)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    grid = np.quantile(nearest[counts > 1], 0.5, method="lower")
    repeats = np.bincount(index[1:], index[1:] == index[:-1], len(values)) / counts
    recurs = np.maximum(repeats, (counts - 1) / len(y))[index]
    blur: Floats = np.maximum(grid**2 / 12 * (counts[index] > 1), (recurs * noise) ** 2)
    # Ties far finer than the noise change nothing.
    return blur if blur.mean() > 2e-3 * noise**2 else np.zeros(len(y))


def outliers(x: Floats, y: Floats, least_noise: float) -> tuple[Integers, Floats, bool]:
    """The rows far from their neighbours, those neighbours' level, and whether tails are heavy.

    Two together are a run, unless the tails are so heavy that clumps are to be expected.
    """
    if len(y) < 10:
        return np.empty(0, np.int64), np.empty(0), False
    rows, centres, sizes = _beyond(x, y, least_noise, 3, _IN_HEAVY_TAIL)
    is_lone = sizes > _LONE_OUTLIER
    normal = 0.005 * len(y)  # The rows that normal noise would put beyond the lower limit.
    if is_lone.sum() >= max(3, normal) or len(rows) > normal + 3 * math.sqrt(normal) + 0.5:
        return *_beyond(x, y, least_noise, _HEAVY_WIDTH, _IN_HEAVY_TAIL)[:2], True
    return rows[is_lone], centres[is_lone], False


def _beyond(
    x: Floats, y: Floats, least_noise: float, width: int, limit: float
) -> tuple[Integers, Floats, Floats]:
    """Hampel's filter, with the noise of the noisier side: rows, centres and standard scores."""
    centres, steps = _running_median(y, width), np.abs(np.diff(y))
    noise = max(float(np.median(steps)) / _MEDIAN_STEP, least_noise)
    rows = np.flatnonzero(np.abs(y - centres) > limit * noise)
    if not len(rows):
        return rows, np.empty(0), np.empty(0)
    local = _larger_median_beside(steps, rows) / _MEDIAN_STEP
    # The curve has room to move on the way to a value that is far from both its neighbours.
    gaps = np.diff(x)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[rows]
    usual = _larger_median_beside(gaps, rows)
    room = np.divide(nearest, 2 * usual, out=np.ones(len(rows)), where=usual > 0).clip(min=1)
    room[(rows == 0) | (rows == len(y) - 1)] *= _AT_AN_END
    noises = np.where(local > 1.5 * noise, local, noise) * room
    sizes = np.abs(y - centres)[rows] / noises
    return rows[sizes > limit], centres[rows[sizes > limit]], sizes[sizes > limit]


def _running_median(y: Floats, width: int) -> Floats:
    windows = sliding_window_view(np.pad(y, width // 2, "reflect"), width)
    centres: Floats = np.sort(windows, axis=1)[:, width // 2].copy()
    if width == 3:  # Tukey's rule for the ends.
        for end, near, far in ((0, 1, 2), (-1, -2, -3)):
            centres[end] = sorted([y[end], centres[near], 3 * centres[near] - 2 * centres[far]])[1]
    return centres


def _larger_median_beside(steps: Floats, rows: Integers) -> Floats:
    """For each row, the larger of the medians of the steps before it and of those after it."""
    width = min(_WINDOW, len(steps) // 2)
    windows = sliding_window_view(steps, width)
    starts = np.clip([rows.astype(np.int64) - width, rows], 0, len(windows) - 1)
    larger: Floats = np.median(windows[starts], axis=2).max(axis=0)
    return larger


def law_of_outliers(departures: Floats, rows: int) -> dict[str, float] | None:
    """The law of a new outlier's departure. It shifts the mean only if it is clearly one-sided."""
    if not len(departures):
        return None
    usual = departures[np.abs(departures) < 10 * np.median(np.abs(departures))]
    is_one_sided = abs(usual.sum()) > 2.5 * math.sqrt(usual @ usual)
    location = float(usual.mean()) if is_one_sided else 0.0
    scale = max(math.sqrt(np.mean((usual - location) ** 2)), abs(location) / 4)
    return {
        "share": len(departures) / rows,
        "location": location,
        "scale": scale,
        "df": _OUTLIER_DF,
    }


def growth(innovations: Floats, level: Floats) -> float:
    """The power of the level, 0, a half or 1, that the noise's deviation follows best."""
    if level.min() <= 0:
        return 0.0
    logs = np.log(level) - np.log(level).mean()
    return min((0.0, 0.5, 1.0), key=lambda power: np.abs(innovations / np.exp(power * logs)).sum())


def drift(x: Floats, errors: Floats, correlation: float) -> dict[str, float] | None:
    """How far errors move over a tenth of the series, times the doubt that they ever come back.

    Noise that is still correlated over such a stretch may as well be a trend that drifts.
    """
    lag = max(len(x) // 10, 1)
    length = float(np.median(x[lag:] - x[:-lag]))
    variance = correlation ** (lag / 4) * np.mean((errors[lag:] - errors[:-lag]) ** 2)
    return {"variance": float(variance), "length": length} if length else None


def dispersion(counts: Floats, exposure: Floats) -> float:
    """The variance of a count over its mean, if that is clearly above 1.

    Given their total, two neighbours with one rate are binomial, whatever that rate is.
    """
    totals, share = counts[1:] + counts[:-1], exposure[1:] / (exposure[1:] + exposure[:-1])
    squares = (counts[1:] - totals * share) ** 2
    variances = totals * share * (1 - share)
    ratios = squares[variances > 0] / variances[variances > 0]
    if len(ratios) < 5:
        return 1.0
    # A few pairs straddle a change.
    ratio = float(np.minimum(ratios, 6 * max(np.quantile(ratios, 0.9), 2.7)).mean())
    return ratio if ratio > 1 + 1.5 * math.sqrt(3 / len(ratios)) else 1.0
