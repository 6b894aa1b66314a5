"""The search for a season's period, among the peaks of the periodogram."""

import math

import numpy as np

from partita.arrays import Floats
from partita.curves.series import Series

LEAST_CYCLES = 3
_PADDING = 8
_PEAKS, _HIGHEST_HARMONIC = 3, 30
_BAND = 15
"""The fewest Fourier frequencies whose median gives the level of the noise."""


def find_period(series: Series, y: Floats) -> tuple[float, int] | None:
    """The period whose harmonics stand farthest above the noise, if any do, and their number."""
    x, slots = series.x, _slots(series)
    if not 4 * LEAST_CYCLES <= slots <= 20 * len(x):
        return None
    ratios = _periodogram_over_noise(np.interp(np.linspace(x[0], x[-1], slots + 1), x, y))
    length = 2 * (len(ratios) - 1)
    lowest = math.ceil(0.95 * LEAST_CYCLES * length / slots)
    padded = np.append(ratios, ratios[-2])  # The spectrum is symmetric about its last frequency.
    middle = padded[lowest:-1]
    is_peak = (middle >= padded[lowest - 1 : -2]) & (middle > padded[lowest + 1 :])
    peaks = lowest + np.flatnonzero(is_peak & (middle > math.log(slots)))
    best, found = math.log(slots) + 2, None
    for peak in peaks[np.argsort(-ratios[peaks])[:_PEAKS]]:
        before, top, after = padded[peak - 1 : peak + 2]
        frequency = (peak + (before - after) / (before - 2 * top + after) / 2) / length
        # About 3.5 standard errors (Whittle, 1952), and a little for leakage.
        tolerance = (1.4 / math.sqrt(top) + 0.03) / slots
        for harmonic in range(1, min(_HIGHEST_HARMONIC, peak // lowest) + 1):
            candidate = harmonic / frequency
            is_whole = (
                series.is_regular and abs(harmonic / round(candidate) - frequency) < tolerance
            )
            candidate = round(candidate) if is_whole else candidate
            gain, count = _gain(ratios, candidate, harmonic)
            # Whole periods are far commoner than others, and the first harmonic is mostly strong.
            if (gain := gain + 2 * is_whole - 2 * (harmonic > 1)) > best:
                best, found = gain, (float(candidate * (x[-1] - x[0]) / slots), count)
    return found


def _slots(series: Series) -> int:
    """The steps from the first x to the last. Months differ in length, but are a step each."""
    steps = np.diff(series.x) / series.spacing
    return round(float((steps.round() if series.is_regular else steps).sum()))


def _periodogram_over_noise(y: Floats) -> Floats:
    """From frequency 0 to a half. Under noise alone, each is exponential with mean 1."""
    time = np.arange(len(y)) - (len(y) - 1) / 2
    y = y - y.mean() - time * (time @ y) / (time @ time)
    # Prewhitening keeps a trend or a step from leaking over the whole spectrum.
    white = y[1:] - y[:-1] * (y[1:] @ y[:-1]) / (y @ y or 1.0)
    white = np.clip(white, *np.quantile(white, [0.005, 0.995]))
    length = 1 << (_PADDING * len(white) - 1).bit_length()
    power = np.abs(np.fft.rfft(white - white.mean(), length)) ** 2
    band = min(max(_BAND, math.isqrt(len(y))) * length // len(y), len(power))
    starts = np.linspace(0, len(power) - band, 2 * len(power) // band).astype(np.int64)
    medians = np.median(power[starts[:, None] + np.arange(0, band, 4)], axis=1)
    noise = np.interp(np.arange(len(power)), starts + band / 2, medians) / math.log(2)
    ratios: Floats = power / (noise + 1e-12 * power.max() + 1e-300)
    return ratios


def _gain(ratios: Floats, period: float, least: int) -> tuple[float, int]:
    """The most log likelihood that harmonics add, less 1 for each, and their number."""
    harmonics = np.arange(1, min(int(period / 2 + 1e-9), 100) + 1)
    heights = ratios[(harmonics / period * 2 * (len(ratios) - 1)).round().astype(np.int64)]
    # The noise's level is itself uncertain, so a peak's height counts for less and less.
    gains = _BAND * np.log1p((heights.clip(min=1) - 1 - np.log(heights.clip(min=1))) / _BAND)
    totals = np.append(np.cumsum(gains - 1)[least - 1 :], -np.inf)
    return float(totals.max()), least + int(totals.argmax())
