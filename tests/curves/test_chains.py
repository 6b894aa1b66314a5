"""The draws depend on the seed alone, however the work is divided or interrupted."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import partita
import pytest
from curves.cases import given, kinked

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

DATA = kinked(60, tied=True)
ROUTES = [
    (partita.RestrictedDPM("y", "x"), DATA, "exact"),
    (partita.RestrictedDPM("y", "x"), DATA, "rjmcmc"),
    (
        partita.RestrictedDPM("y", "x", likelihood=partita.Probit()),
        {**DATA, "y": DATA["y"] > 1},
        "auto",
    ),
]


def assert_same(fit, other):
    assert np.array_equal(fit.labels, other.labels)
    assert np.array_equal(fit.traces()["log_likelihood"], other.traces()["log_likelihood"])
    assert fit.predict(DATA).equals(other.predict(DATA))


@pytest.mark.parametrize(("model", "data", "method"), ROUTES)
def test_threads_executors_and_extension_across_a_save_give_the_same_draws(
    model, data, method, tmp_path
):
    options = {"method": method, "burn_in": 25, "thin": 3, "seed": 5}
    whole = model.fit(data, draws=200, threads=1, **options)
    with ThreadPoolExecutor(2) as executor:
        assert_same(whole, model.fit(data, draws=200, executor=executor, **options))
    model.fit(data, draws=100, threads=2, **options).save(tmp_path / "fit")
    assert_same(whole, partita.load(tmp_path / "fit").extend(100))
    assert not np.array_equal(
        whole.labels, model.fit(data, draws=200, **{**options, "seed": 6}).labels
    )


def test_an_interrupted_fit_keeps_draws_that_can_be_extended():
    options = {"method": "rjmcmc", "burn_in": 0, "thin": 500, "seed": 1, "threads": 1}
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(partita.Interrupted) as stop:
        given().fit(DATA, draws=100_000, **options)
    partial = stop.value.fit
    assert_same(partial.extend(2), given().fit(DATA, draws=partial.labels.shape[1] + 2, **options))


def test_the_recursion_can_be_interrupted():
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(partita.Interrupted, match="no draws"):
        given().fit(kinked(150_000), method="exact", threads=1)
