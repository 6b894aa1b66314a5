"""Rounded, few-valued and piled-up responses are intervals, and all their predictions agree."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixture.default_fits import covered, is_near_ninety, ppmx
from partita.parts.measured import Measured
from scipy.stats import norm

PROBABILITIES = [0.001, 0.05, 0.3, 0.5, 0.8, 0.999]


class NormalLaw:
    """One row's law on the sampler's scale."""

    def __init__(self, mean, deviation):
        self.law = norm(mean, deviation)

    def quantiles(self, probabilities):
        return self.law.ppf(probabilities)[None]

    def survival(self, grid):
        return self.law.sf(grid)[None]

    def densities(self, grid):
        return self.law.pdf(grid)[None]


laws = st.builds(NormalLaw, st.floats(-1.5, 1.5), st.floats(0.2, 1.2))


@st.composite
def discrete_responses(draw):
    """A response, and all the values to which the `laws` give any mass."""
    unit, count = draw(st.sampled_from([0.01, 0.1, 0.25, 1.0, 500.0])), draw(st.integers(2, 12))
    first, is_log = draw(st.integers(1, 30)), draw(st.booleans())
    if draw(st.booleans()):
        gaps = draw(st.lists(st.integers(1, 5), min_size=count, max_size=count))
        values = unit * (first + np.cumsum(gaps))
        kind = {"points": tuple(values), "floor": values[0], "ceiling": values[-1]}
        span = values[0], values[-1]
    else:
        span = round(unit * first, 2), round(unit * (first + count), 2)
        floor = span[0] if is_log or draw(st.booleans()) else None
        ceiling = span[1] if is_log or draw(st.booleans()) else None
        values = np.round(unit * np.arange(first - 200, first + 200), 2)
        values = values[(values >= (floor or -np.inf)) & (values <= (ceiling or np.inf))]
        kind = {"step": unit, "floor": floor, "ceiling": ceiling}
    ends = np.log(span) if is_log else np.array(span)
    return Measured("y", ends.mean(), np.ptp(ends) / 3, is_log, span, **kind), values


@given(discrete_responses(), laws)
def test_masses_sum_to_one_and_add_up_to_the_survival(drawn, law):
    response, values = drawn
    masses = response.density(law, values)[0] * np.gradient(values)
    assert masses.sum() == pytest.approx(1)
    for shift in (0, 0.4, 0.6):  # Nothing is recorded between two values.
        between = values + shift * np.diff(values).min()
        beyond = law.survival(response.threshold(between))[0]
        np.testing.assert_allclose(beyond, 1 - masses.cumsum(), atol=1e-9)


@given(discrete_responses(), laws)
def test_quantiles_are_recorded_values_that_invert_the_survival(drawn, law):
    response, values = drawn
    quantiles = response.quantiles(law, PROBABILITIES)[0]
    assert np.isin(quantiles, values).all()
    below, through = (
        1 - law.survival(response.threshold(quantiles - back))[0]
        for back in (np.diff(values).min() / 2, 0)
    )
    assert (below - 1e-9 <= PROBABILITIES).all()
    assert (through + 1e-9 >= PROBABILITIES).all()


@given(laws, st.booleans(), st.floats(0.5, 3), st.floats(4, 20))
def test_piles_at_the_limits_and_the_density_between_them_sum_to_one(law, is_log, floor, ceiling):
    response = Measured("y", 1.0, 1.5, is_log, (floor, ceiling), floor=floor, ceiling=ceiling)
    edges = np.linspace(floor, ceiling, 4001)
    inside = response.density(law, (edges[1:] + edges[:-1]) / 2)[0] * np.diff(edges)
    under, low, high, over = response.density(law, np.array([0.1, floor, ceiling, 30]))[0]
    assert under == over == 0
    assert low + inside.sum() + high == pytest.approx(1, abs=1e-3)
    beyond = law.survival(response.threshold(np.array([0.1, floor, edges[1000], ceiling])))[0]
    np.testing.assert_allclose(beyond, [1, 1 - low, inside[1000:].sum() + high, 0], atol=1e-3)
    quantiles = response.quantiles(law, PROBABILITIES)
    assert floor <= quantiles.min() <= quantiles.max() <= ceiling


RECORDED = {
    "exact": lambda z: z,
    "rounded": lambda z: (2 * z).round() / 2,
    "score": lambda z: (3 + z).round().clip(1, 5),
    "uneven": lambda z: np.array([0, 1, 2.5, 7, 20])[np.digitize(z, [-1.5, -0.5, 0.5, 1.5])],
    "floor": lambda z: np.maximum(z + 0.5, 0),
    "ceiling": lambda z: np.minimum(90 + 10 * z, 100),
    "positive": lambda z: np.exp(z),
}
every_kind = pytest.mark.parametrize("kind", RECORDED)


@cache
def fitted_and_new(kind):
    x, noise = np.random.default_rng(1).normal(size=(2, 600))
    y = RECORDED[kind](0.8 * x + 0.8 * noise)
    return ppmx({"x": x[:300], "y": y[:300]}), {"x": x[300:]}, y[300:]


@every_kind
def test_intervals_cover_and_respect_the_limits(kind):
    fitted, new, y = fitted_and_new(kind)
    table = fitted.predict(new)
    is_within = (table["lower"].to_numpy() < y) & (y < table["upper"].to_numpy())
    # An interval that ends on a tied value holds more than it says, and less without its ends.
    assert is_near_ninety(np.clip(0.9, is_within.mean(), covered(table, y)), 150)
    far = fitted.predict({"x": [-10.0, 10.0]}).to_numpy()
    least, most = RECORDED[kind](np.array([-700.0, 700.0]))
    assert least - 1e-9 <= far.min() <= far.max() <= most + 1e-9


@every_kind
def test_a_fits_mean_quantiles_and_survival_agree(kind):
    fitted, new = fitted_and_new(kind)[0], {"x": [-1.0, 0.3]}
    table = fitted.predict(new)
    np.testing.assert_allclose(fitted.quantiles(new, [0.05, 0.95]), table["lower", "upper"], 1e-6)
    quantiles = fitted.quantiles(new, (np.arange(1000) + 0.5) / 1000)
    for at, row in enumerate(quantiles):
        assert row.mean() == pytest.approx(table["mean"][at], abs=0.05 * row.std())
        grid = np.unique(row[::100])
        wanted = (row > grid[:, None]).mean(axis=1)
        np.testing.assert_allclose(fitted.survival(new, grid)[at], wanted, atol=0.002)


@pytest.mark.parametrize("kind", ["rounded", "score", "uneven"])
def test_a_fits_masses_sum_to_one(kind):
    values = np.unique(RECORDED[kind](np.linspace(-30, 30, 1000)))
    densities = fitted_and_new(kind)[0].density({"x": [-1.0, 0.3]}, values)
    np.testing.assert_allclose(densities @ np.gradient(values), 1, atol=1e-3)
