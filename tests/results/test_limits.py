"""Requests that cannot fit in memory."""

import numpy as np
import partita
import pytest
from partita import ModelError
from partita import memory as limits
from results.fits import CASES, fitted

GB = 10**9


def test_coclustering_for_a_million_subjects_is_refused():
    data = {"x": np.arange(10**6) % 3, "y": np.random.default_rng(0).standard_normal(10**6)}
    fit = partita.RestrictedDPM(response="y", x="x").fit(data, threads=1)
    with pytest.raises(ModelError, match=r"1,000,000 subjects needs 8\.0 TB.*subjects="):
        fit.coclustering()
    assert fit.coclustering([0, 999_999]).shape == (2, 2)


@pytest.mark.parametrize("name", ["ppmx", "gap_times", "curve_exact", "curve_rjmcmc"])
def test_too_many_draws_are_refused(name):
    with pytest.raises(ModelError, match=r"of memory.*draws"):
        CASES[name].fit(draws=10**13)
    with pytest.raises(ModelError, match=r"of memory.*draws"):
        fitted(name).extend(10**13)


def test_a_pointwise_likelihood_too_large_for_arviz_has_a_way_out(monkeypatch):
    fit = fitted("ppmx")
    monkeypatch.setattr(limits, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(limits, "free_memory", lambda: 1000)
    with pytest.raises(ModelError, match=r"64\.0 kB.*log_likelihood=False"):
        fit.to_arviz()
    assert "log_likelihood" not in fit.to_arviz(log_likelihood=False)


WIDE = np.linspace(0.01, 0.99, 200_000)
GROWING = {
    "density": lambda fit, new: fit.density(new, WIDE),
    "quantiles": lambda fit, new: fit.quantiles(new, WIDE),
    "survival": lambda fit, new: fit.survival(new, WIDE),
    "next_gap_density": lambda fit, _: fit.next_gap_density(WIDE),
    "next_gap_survival": lambda fit, _: fit.next_gap_survival(WIDE),
}


@pytest.mark.parametrize("name", ["ppmx", "joint_dpm", "gap_times", "curve_exact", "curve_rjmcmc"])
def test_a_result_that_grows_with_its_arguments_is_refused(name, monkeypatch):
    fit, new = fitted(name), CASES[name].data.head(25)
    monkeypatch.setattr(limits, "free_memory", lambda: 20 * 10**6)
    for method, call in GROWING.items():
        if method == "density" or hasattr(fit, method):
            with pytest.raises(ModelError, match="of memory"):
                call(fit, new)


@pytest.mark.parametrize(
    ("files", "room"),
    [
        (
            {
                "proc/self/cgroup": "0::/job/step",
                "sys/fs/cgroup/job/step/memory.max": "max",
                "sys/fs/cgroup/job/memory.max": str(4 * GB),
                "sys/fs/cgroup/job/memory.stat": f"anon {GB}\nfile {2 * GB}\nshmem {GB}",
            },
            2 * GB,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/docker/a\n4:memory:/docker/a",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": str(2 * GB),
                "sys/fs/cgroup/memory/memory.stat": f"total_cache {GB}\ntotal_shmem {GB}",
            },
            GB,
        ),
        (
            {
                "proc/self/limits": f"Max address space  {GB}  unlimited  bytes",
                "proc/self/status": "VmSize:\t1000 kB",
            },
            GB - 1_024_000,
        ),
    ],
)
def test_the_limits_of_containers_and_schedulers_count(tmp_path, files, room):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min(limits._linux_room(tmp_path)) == room


def test_a_system_without_those_files_sets_no_limit(tmp_path):
    assert not list(limits._linux_room(tmp_path))
