"""Simulation-based calibration: a parameter drawn from its prior has a uniform posterior rank."""

import numpy as np
import partita as pt
import pytest
from partita.data.codes import missing_codes
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

REPEATS, DRAWS, SUBJECTS, ROWS = 250, 19, 12, 3
SHARED = pt.Normal(mean=[0.2, -0.1], cov=[[0.3, 0.1], [0.1, 0.2]])
PARTS = {
    "subject": "id",
    "covariates": [],
    "cohesion": pt.DP(1),
    "shared": ["a", "b"],
    "shared_prior": SHARED,
}


def shared_part(rng):
    """Each row's cluster, the shared terms' sum, their columns and their true coefficients."""
    labels = [0]
    for i in range(1, SUBJECTS):
        companion = rng.integers(i + 1)
        labels.append(labels[companion] if companion < i else i)
    x = np.column_stack([rng.normal(1, 1, SUBJECTS).repeat(ROWS), rng.normal(size=SUBJECTS * ROWS)])
    beta = rng.multivariate_normal(SHARED.mean, SHARED.cov)
    data = {"id": np.arange(SUBJECTS).repeat(ROWS), "a": x[:, 0], "b": x[:, 1]}
    return np.repeat(labels, ROWS), x @ beta, data, {"beta[a]": beta[0], "beta[b]": beta[1]}


def gap_times(rng):
    cluster, location, data, truth = shared_part(rng)
    tau2, noise = 0.6 / rng.gamma(3), np.sqrt(0.4 / rng.gamma(4, size=SUBJECTS))
    gamma, w = rng.normal(0, np.sqrt(tau2), ROWS), rng.normal(0.5, 1, len(cluster))
    intercept, skewness = rng.normal([[4.0], [0.5]], noise * np.sqrt([[4.0], [2.0]]))
    occasion = np.tile(np.arange(ROWS), SUBJECTS)
    location += intercept[cluster] + gamma[occasion] * w
    location += skewness[cluster] * abs(rng.normal(size=len(w)))
    gap = np.exp(rng.normal(location, noise[cluster]))
    limit = np.where(occasion == ROWS - 1, 100.0, np.inf)
    model = pt.GapTimes(
        **PARTS,
        gap="gap",
        censored="open",
        by_occasion=["w"],
        occasion_prior=pt.NormalInverseGamma(a=3, b=0.6),
        likelihood=pt.SkewNormal(pt.NormalInverseGamma([4.0, 0.5], [4.0, 2.0], a=4, b=0.4)),
    )
    truth |= {"tau2": tau2} | {f"beta[w[gap {t + 1}]]": gamma[t] for t in range(ROWS)}
    return model, data | {"w": w, "gap": np.minimum(gap, limit), "open": gap > limit}, truth


def ordinal(rng):
    cluster, location, data, truth = shared_part(rng)
    levels, cuts = ["none", "mild", "bad", "worst"], rng.exponential(size=2).cumsum()
    latent = rng.normal(location + rng.normal(0.8, 0.7, SUBJECTS)[cluster])
    likelihood = pt.Ordinal(pt.Normal(0.8, 0.49), levels)
    data["y"] = np.array(levels)[np.digitize(latent, [0, *cuts])]
    truth |= {"cut[2]": cuts[0], "cut[3]": cuts[1]}
    return pt.PPMx(**PARTS, response="y", likelihood=likelihood), data, truth


def counts(rng):
    cluster, location, data, truth = shared_part(rng)
    noise, exposure = np.sqrt(0.2 / rng.gamma(4, size=SUBJECTS)), rng.lognormal(0, 1, len(cluster))
    log_rate = rng.normal(location + rng.normal(0.5, 3 * noise)[cluster], noise[cluster])
    likelihood = pt.Counts(pt.NormalInverseGamma(0.5, 9.0, a=4, b=0.2))
    data |= {"y": rng.poisson(exposure * np.exp(log_rate)), "years": exposure}
    if missing_codes(data["y"].astype(float)):
        return counts(rng)  # Choosing among data sets by their values leaves the ranks uniform.
    return pt.PPMx(**PARTS, response="y", exposure="years", likelihood=likelihood), data, truth


@pytest.mark.parametrize("simulate", [gap_times, ordinal, counts])
def test_ranks_are_uniform(simulate):
    rng, truths, draws = np.random.default_rng(0), [], []
    for seed in range(REPEATS):
        model, data, truth = simulate(rng)
        fit = model.fit(data, draws=DRAWS, burn_in=100, thin=15, chains=1, seed=seed, threads=1)
        traces = fit.traces()
        truths.append(list(truth.values()))
        draws.append([traces[name][0] for name in truth])
    for name, true, drawn in zip(
        truth, np.transpose(truths), np.swapaxes(draws, 0, 1), strict=True
    ):
        ranks = (drawn < true[:, None]).sum(axis=1)
        assert stats.chisquare(np.bincount(ranks // 2, minlength=10)).pvalue > 1e-3, name
        # A sampler that ignored the data would have uniform ranks too.
        assert stats.spearmanr(true, drawn.mean(axis=1)).statistic > 0.3, name
