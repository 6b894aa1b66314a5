"""Saved curves keep the parts that were fitted first, and inconsistent ones are refused."""

import contextlib
import copy
import functools
import json
import pickle

import numpy as np
import partita
import pytest
from partita.results.posterior import Saved
from scipy.signal import lfilter

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

NAMES = ["series", "counts", "probit"]
NEW = {"x": [-3, 10, 10.5, 130], "hours": [1, 2, 3, 4]}


@functools.cache
def fitted(name):
    random, x = np.random.default_rng(0), np.arange(96)
    mean = (20 + 20 * (x >= 50)) * np.resize([1, 1.5, 1, 0.5], 96)
    y, parts = {
        "series": (mean + lfilter([1], [1, -0.8], random.normal(size=96)) + 30 * (x == 20), {}),
        "counts": (random.poisson(2 * mean), {"likelihood": partita.Counts(), "exposure": "hours"}),
        "probit": (random.random(96) < mean / 60, {"likelihood": partita.Probit()}),
    }[name]
    model = partita.RestrictedDPM("y", "x", **parts)
    return model.fit({"x": x, "y": y, "hours": 0 * x + 2}, draws=5, burn_in=20, chains=2, seed=1)


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_or_pickled_curve_answers_as_before(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit")
    for other in (partita.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert other.predict(NEW).equals(fit.predict(NEW))
        assert other.summary() == fit.summary()
        assert other.loo().lpml == fit.loo().lpml


def places(value, path=()):
    """The path to each setting, and to the first entry of each list."""
    yield path
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else [0]:
            yield from places(value[key], (*path, key))


def variants(saved):
    values = json.loads(json.dumps(saved.values))
    for *path, last in filter(None, places(values)):
        for wrong in (None, -1, 0, 1e300, float("nan"), 10**15):
            changed = copy.deepcopy(values)
            functools.reduce(lambda value, key: value[key], path, changed)[last] = wrong
            yield Saved(changed, saved.arrays)
    for name, array in saved.arrays.items():
        for wrong in (array[1:], array[::-1], array * 0, array + 1000, array / 0.3, array[None]):
            yield Saved(values, {**saved.arrays, name: wrong})


@pytest.mark.parametrize("name", NAMES)
def test_any_one_wrong_part_is_refused_or_harmless(name, tmp_path, monkeypatch):
    fit, opened = fitted(name), 0
    changed = list(variants(fit.posterior.to_saved()))
    for saved in changed:
        monkeypatch.setattr(fit.posterior, "to_saved", lambda saved=saved: saved)
        fit.save(tmp_path / "fit")
        with contextlib.suppress(partita.DataError):
            other = partita.load(tmp_path / "fit")
            assert np.isfinite(other.predict(NEW).to_numpy()).all(), saved.values
            assert np.isfinite(other.extend(1).traces()["log_likelihood"]).all(), saved.values
            opened += 1
    assert opened < len(changed) / 2
