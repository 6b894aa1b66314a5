"""Executors and Ctrl-C."""

import _thread
import multiprocessing
import pickle
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager

import numpy as np
import partita
import pytest
from distributed import Client, LocalCluster
from partita import _core
from results.fits import CASES, assert_same_fit, every_case, fitted, unsettled


class Misaligning(Executor):
    """Delivers arrays read-only and at odd addresses, as Dask may by chance."""

    def submit(self, function, /, *arguments, **options):
        function, arguments, options = self.sent((function, arguments, options))
        future = Future()
        future.set_result(self.sent(function(*arguments, **options)))
        return future

    @staticmethod
    def sent(value):
        buffers = []
        stream = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return pickle.loads(stream, buffers=[memoryview(b" " + b.raw())[1:] for b in buffers])


@pytest.fixture(scope="module", params=["processes", "dask", "misaligning"])
def executor(request):
    if request.param == "misaligning":
        yield Misaligning()
        return
    if request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
        return
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


@every_case
def test_an_executor_gives_the_local_draws(name, executor):
    case = CASES[name]
    with unsettled():
        remote = case.fit(draws=60, executor=executor).extend(40, executor=executor)
    assert_same_fit(remote, fitted(name), case.new)


def test_a_whole_fit_comes_back_from_a_worker(executor):
    case = CASES["gap_times"]
    options = {"draws": 100, "burn_in": 100, "chains": 2, "seed": 1}
    remote = executor.submit(case.model.fit, case.data, **options).result()
    assert_same_fit(remote, fitted("gap_times"), case.new)


@contextmanager
def ctrl_c_after(seconds):
    timer = threading.Timer(seconds, _thread.interrupt_main)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@pytest.mark.parametrize("name", ["ppmx", "gap_times", "curve_rjmcmc"])
def test_the_draws_before_ctrl_c_resume_as_if_never_stopped(name, tmp_path):
    case, options = CASES[name], {"burn_in": 10, "thin": 20, "chains": 2}
    for seconds in (0.3, 1, 4, 15):  # A busy machine needs longer to reach its first draw.
        with pytest.raises(partita.Interrupted) as stop, ctrl_c_after(seconds):
            case.fit(draws=100_000, **options)
        if stop.value.fit is not None:
            break
    kept = stop.value.fit.labels.shape[1]
    assert 0 < kept < 100_000
    assert f"{kept:,} draw" in stop.value.fit.summary()
    stop.value.fit.save(tmp_path / "fit")
    with unsettled():
        resumed = partita.load(tmp_path / "fit").extend(5)
    assert_same_fit(resumed, case.fit(draws=kept + 5, **options), case.new)


def test_ctrl_c_in_the_burn_in_keeps_nothing():
    with pytest.raises(KeyboardInterrupt, match="no draws yet") as stop, ctrl_c_after(0.2):
        CASES["ppmx"].fit(burn_in=10**9)
    assert stop.value.fit is None


def test_ctrl_c_stops_a_search():
    draws = np.random.default_rng(0).integers(40, size=(2000, 20_000), dtype=np.uint8)
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.2):
        _core.point_estimate(draws, "binder", True, 1)
