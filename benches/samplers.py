"""Our samplers beside the reference, and as subjects, covariates, clusters and cores grow."""

from collections.abc import Iterator
from dataclasses import replace

import partita
import workloads
from measure import Row, Timing, faster, isolated, iteration, timed
from partita import reference as plain


def reference() -> Iterator[Row]:
    """Every sampler beside the NumPy reference."""
    for name, (model, data) in workloads.every_sampler().items():
        ours, theirs = iteration(model, data, 5_000), isolated(_reference, model, data, 30)
        yield faster(f"{name}, iteration", 200, ours, "partita.reference", theirs, least=300)
    model, data = workloads.every_sampler()["GapTimes"][0], workloads.donors(3_333)
    ours, theirs = iteration(model, data, 500, runs=1), isolated(_reference, model, data, 3)
    yield faster("GapTimes, iteration", 3_333, ours, "partita.reference", theirs, least=200)


def _reference(model, make_data, iterations: int) -> Timing:
    data, burn_in = make_data(), iterations // 5
    draws, timing = timed(
        lambda: plain.sample(model, data, draws=iterations - burn_in, burn_in=burn_in)
    )
    return timing.per_iteration(iterations, draws.labels.max(axis=1) + 1)


def scaling() -> Iterator[Row]:
    """The cost per subject at large n, over that at n = 2,000."""
    for name, similarity in workloads.SIMILARITIES.items():
        model = workloads.paper_model(similarity)
        small = iteration(model, workloads.regressions(2_000), 2_000)
        sizes = {1_000_000: 2.5} if name in workloads.LINEAR else {10_000: None}
        for n, most in (({200_000: 2} if name == "g_A" else {}) | sizes).items():
            large = iteration(model, workloads.regressions(n), 200 if most else 100, runs=1)
            ratio = large.seconds / n / (small.seconds / 2_000)
            work = f"PPMx, {name}, iteration"
            yield Row(
                work, n, large, "n = 2,000", small, ratio, "× the cost per subject", most=most
            )


def shapes() -> Iterator[Row]:
    """The default model from 1 to 50 covariates and from 3 to 50 groups."""
    for groups, covariates in [(3, 1), (3, 10), (3, 50), (10, 2), (50, 2), (50, 10)]:
        model, data = workloads.groups(5_000, groups, covariates)
        work = f"Default iteration, {groups} groups, p = {covariates}"
        yield Row(work, 5_000, iteration(model, data, 1000, runs=1))


def cores() -> Iterator[Row]:
    """Four chains on two cores and on one, by the wall clock."""
    n = 2_000
    two, one = (
        isolated(_default_fit, workloads.DEFAULT, workloads.regressions(n), threads=t)[0]
        for t in (2, 1)
    )
    yield faster("Default fit, two threads, wall clock", n, two, "One thread", one, least=1.8)


def arrival() -> Iterator[Row]:
    """Whether default fits of large problems find the truth, on all cores, by the wall clock."""
    yield from _arrives(
        "three regressions", 100_000, workloads.DEFAULT, workloads.regressions(100_000)
    )
    yield from _arrives("twenty groups", 20_000, *workloads.groups(20_000, 20, 2))
    model, data = partita.GapTimes(**workloads.DONORS), workloads.donors(3_333)
    timing, found = isolated(_default_fit, model, data)
    work = "Default fit, donors, wall clock"
    yield Row(work, 3_333, timing, result=timing.seconds, unit=" s", most=30)
    yield Row(work, 3_333, timing, result=found["r_hat"], unit=" largest R-hat", most=1.05)
    yield Row(work, 3_333, timing, result=found["ess"], unit=" least ESS", least=200)


def million() -> Iterator[Row]:
    """The default fit of a million subjects. It takes minutes, so it runs only if named."""
    yield from _arrives("three regressions", 10**6, workloads.DEFAULT, workloads.regressions(10**6))


def _arrives(name: str, n: int, model, data) -> Iterator[Row]:
    timing, found = isolated(_default_fit, model, data, score=True)
    work = f"Default fit, {name}, wall clock"
    yield Row(work, n, timing, result=found["wrong"], unit="% misclassified", most=1)
    yield Row(work, n, timing, result=found["r_hat"], unit=" largest R-hat", most=1.05)
    yield Row(work, n, timing, result=found["memory"], unit="× the data and draws", most=3)


def _default_fit(model, make_data, threads: int | None = None, score: bool = False):
    data = make_data()
    fit, timing = timed(lambda: model.fit(data, seed=1, threads=threads, progress=False))
    diagnostics = fit.diagnostics()
    stored = data.estimated_size() + fit.labels.nbytes
    found = {
        "r_hat": diagnostics["r_hat"].fill_nan(None).max(),
        "ess": diagnostics.filter(diagnostics["quantity"] != "k")["ess"].min(),
        "memory": (timing.megabytes * 1e6 + data.estimated_size()) / stored,
    }
    if score:
        found["wrong"] = 100 * partita.datasets.misclassified(fit.partition(), data["group"])
    return replace(timing.per_iteration(1, fit.traces()["k"]), seconds=timing.wall), found
