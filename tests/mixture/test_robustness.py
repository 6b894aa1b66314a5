"""What goes wrong for users of such tools, ruled out one by one."""

import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import partita as pt
import polars as pl
import pytest
from mixture.small_problems import assert_mean
from numpy.testing import assert_allclose, assert_array_equal
from partita.datasets import misclassified, three_regressions
from partita.engine.moves import Moves
from polars.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

X = ["x1", "x2", "x3", "x4"]
DATA = three_regressions(120, seed=1)
MODEL = pt.PPMx(response="y", covariates=X)
SIMILARITIES = [
    pt.Auxiliary(),
    pt.Auxiliary(pt.NormalInverseWishart()),
    pt.DoubleDipper(),
    pt.Variance(),
    pt.Gower(alpha=0.1),
    pt.Compactness(),
    pt.Compactness("tlog1p", distance="mahalanobis"),
    pt.NoSimilarity(),
]
every_similarity = pytest.mark.parametrize(
    "similarity", SIMILARITIES, ids=lambda part: type(part).__name__
)


def quick(model, data, **options):
    schedule = {"draws": 60, "burn_in": 60, "chains": 2, "seed": 1, "threads": 1}
    return model.fit(data, **schedule | options)


def assert_sane(prediction):
    assert np.isfinite(prediction.to_numpy()).all()
    assert (prediction["lower"] <= prediction["upper"]).all()
    assert (prediction["mean_lower"] <= prediction["mean_upper"]).all()


@pytest.mark.parametrize("similarity", [pt.Auxiliary(), pt.Compactness()])
def test_the_start_does_not_matter(similarity):
    model = replace(MODEL, similarity=similarity)
    one, singletons = (
        quick(model, DATA, draws=20_000, burn_in=300, seed=seed, moves=Moves(start=start))
        for seed, start in enumerate(["one", "singletons"])
    )
    assert misclassified(one.partition(), DATA["group"]) < 0.05
    assert misclassified(one.partition(), singletons.partition()) < 0.02
    some = [fit.labels[:, :, ::10].reshape(-1, 12) for fit in (one, singletons)]
    together = [(labels[:, :, None] == labels[:, None]).astype(float) for labels in some]
    assert_mean(together[0] - together[1], np.zeros(144), most_error=0.04)


@pytest.mark.parametrize("alpha", [0.3, 0.5, 2])
def test_the_default_lam_does_not_shatter_the_clusters(alpha):
    model = replace(MODEL, similarity=pt.Compactness(alpha=alpha))
    assert quick(model, three_regressions(2000, seed=3)).traces()["k"].max() < 40


def test_a_seed_repeats_on_any_threads_and_in_another_process():
    labels = quick(MODEL, DATA, chains=3).labels
    assert_array_equal(labels, quick(MODEL, DATA, chains=3, threads=2).labels)
    assert not np.array_equal(labels, quick(MODEL, DATA, chains=3, seed=2).labels)
    code = (
        "import partita, sys; data = partita.datasets.three_regressions(120, seed=1);"
        f"model = partita.PPMx(response='y', covariates={X});"
        "fit = model.fit(data, draws=60, burn_in=60, chains=3, seed=1);"
        "sys.stdout.buffer.write(fit.labels.tobytes())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == labels.tobytes()


@every_similarity
def test_units_change_only_the_units_of_the_answer(similarity):
    model = replace(MODEL, similarity=similarity)
    rescaled = DATA.with_columns(
        y=pl.col("y") * 1e6 + 1e9,
        x1=pl.col("x1") * 1e-6,
        x2=pl.col("x2") * 86_400 + 1.7e9,
        x3=pl.col("x3") * 10 + 5,
    )
    plain, scaled = quick(model, DATA), quick(model, rescaled)
    assert_array_equal(plain.labels, scaled.labels)
    restored = (scaled.predict(rescaled[::20]).to_numpy() - 1e9) / 1e6
    assert_allclose(restored, plain.predict(DATA[::20]).to_numpy(), atol=1e-4)


def test_the_unit_of_time_changes_only_the_unit_of_the_gaps():
    days = pt.datasets.blood_donors(60)
    model = pt.GapTimes(
        subject="id", gap="gap", censored="censored", covariates=["age"], shared=["bmi"]
    )
    # Continuous updates amplify rounding, so the two chains agree only for their first draws,
    # and powers, which a longer run chooses, must be given.
    model = replace(model, similarity=pt.Auxiliary(power=1), nested=True, stopping=True)
    tables = days, days.with_columns(pl.col("gap") * 24)
    plain, hours = (quick(model, table, draws=5, burn_in=0) for table in tables)
    assert_array_equal(plain.labels, hours.labels)
    assert_allclose(
        hours.predict(days[:3]).to_numpy(), 24 * plain.predict(days[:3]).to_numpy(), 1e-4
    )


@every_similarity
def test_a_row_far_from_the_data_gets_finite_numbers(similarity):
    fit = quick(replace(MODEL, similarity=similarity), DATA)
    far = DATA.head(2).with_columns(x1=pl.Series([1000, -1000]) * DATA["x1"].std())
    assert_sane(fit.predict(far))
    assert np.isfinite(fit.density(far, [-1e9, 0, 1e9])).all()


def singular_tables():
    rng = np.random.default_rng(0)
    wide = pl.DataFrame(rng.normal(size=(20, 31)), ["y", *(f"x{c}" for c in range(30))])
    data = DATA.drop("group")
    return {
        "20 rows and 30 columns": wide,
        "a repeated column": data.with_columns(again="x1"),
        "50 identical rows": pl.concat([data, data[[0] * 50]]),
        "a constant column": data.with_columns(same=7.0, label=pl.lit("a")),
        "a noiseless line": data.with_columns(y=2 * pl.col("x1")),
        "two rows": data[[0, 119]],
    }


@every_similarity
@pytest.mark.parametrize("name", singular_tables())
def test_singular_data_gives_a_fit(name, similarity):
    data = singular_tables()[name]
    fit = quick(pt.PPMx(response="y", covariates=data.columns[1:], similarity=similarity), data)
    assert_sane(fit.predict(data.head(3)))
    assert np.isfinite(fit.traces()["log_likelihood"]).all()


def test_levels_are_matched_by_name():
    data = DATA.with_columns(site=pl.col("group").replace_strict([0, 1, 2], ["n", "s", "e"]))
    fit, new = quick(replace(MODEL, covariates=["x1", "site"], trend=False), data), data[::40]
    reordered = new.reverse().with_columns(pl.col("site").cast(pl.Enum(["w", "s", "n", "e"])))
    assert_frame_equal(fit.predict(reordered).reverse(), fit.predict(new), check_exact=True)
    assert_frame_equal(fit.predict(new[1]), fit.predict(new)[1], check_exact=True)
    with pytest.raises(pt.DataError, match=r"'site' .* row 0 \('w'\)"):
        fit.predict({"x1": [0.0], "site": ["w"]})


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_long_fit_within_a_second():
    code = f"""
import partita, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
data = partita.datasets.three_regressions(20_000)
print("fitting", flush=True)
try:
    partita.PPMx(response="y", covariates={X}).fit(data, draws=10, burn_in=10**9, threads=1)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            child.stdout.readline()
            time.sleep(1.5)
            child.send_signal(signal.SIGINT)
            sent = time.monotonic()
            assert child.stdout.readline() == "stopped\n"
            assert time.monotonic() - sent < 1
        finally:
            child.kill()


def test_fifty_thousand_subjects_get_a_point_estimate():
    data = three_regressions(50_000)
    assert misclassified(quick(MODEL, data, draws=20, burn_in=20).partition(), data["group"]) < 0.01


def test_new_rows_can_come_after_saving(tmp_path):
    fit, new = quick(MODEL, DATA), three_regressions(8, seed=9).drop("y")
    fit.save(tmp_path / "fit")
    assert_frame_equal(pt.load(tmp_path / "fit").predict(new), fit.predict(new), check_exact=True)


def test_unequal_interleaved_records():
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"id": rng.permutation(np.repeat(np.arange(15), np.arange(1, 16)))})
    data = data.with_columns(
        gap=rng.lognormal(4, 0.5, data.height), open=pl.col("id").is_last_distinct(), age="id"
    )
    model = pt.GapTimes(subject="id", gap="gap", censored="open", covariates=["age"])
    fit = quick(model, data)
    assert_array_equal(fit.subjects()["id"], data["id"].unique(maintain_order=True))
    assert_sane(fit.next_gap())


def test_a_subject_whose_only_event_ends_follow_up_is_kept():
    events = {"id": [1, 1, 1, 2, 3, 3], "day": [0, 9, 21, 30, 2, 19], "end": [30] * 6}
    fit = quick(pt.GapTimes(subject="id", time="day", end="end"), events)
    assert fit.labels.shape[2] == 3
    assert_sane(fit.next_gap())


def test_perfect_separation_gives_a_finite_fit():
    data = DATA.with_columns(y=pl.col("x1") > 0)
    prediction = quick(replace(MODEL, likelihood=pt.Probit()), data, draws=300).predict(data)
    assert_sane(prediction)
    assert prediction["mean"].is_between(0, 1, "none").all()
    assert ((prediction["mean"] > 0.5) == data["y"]).mean() > 0.95


def test_rows_with_missing_covariates_are_kept_and_predicted():
    data = DATA.with_columns(
        pl.when(pl.int_range(120) % 5 != c).then(name) for c, name in enumerate(X)
    )
    fit = quick(MODEL, data)
    assert fit.labels.shape[2] == 120
    assert_sane(fit.predict(data))
    assert_sane(fit.predict(dict.fromkeys(X, (None,))))


def test_useless_covariates_do_not_swamp_the_response():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(900, 50)))
    data = three_regressions(900, seed=4).hstack(noise)
    training, held_out = data[::3], pl.concat([data[1::3], data[2::3]])

    def error(covariates):
        fit = quick(replace(MODEL, covariates=covariates), training, draws=150, burn_in=300)
        return np.sqrt(((fit.predict(held_out)["mean"] - held_out["y"]) ** 2).mean())

    assert error(["x1", "x2", *noise.columns]) < 1.15 * error(["x1", "x2"])
