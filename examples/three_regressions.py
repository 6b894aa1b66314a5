"""Table 1 and Figures 1 and 2 of "Bayesian covariate driven clustering" (Argiento, Bianchini,
Guglielmi and Lanzarone, 2018), on ten simulated data sets where the paper has one. Each
similarity has its default strength, which for g_C is a power below 1.

Usage: python examples/three_regressions.py [FOLDER FOR THE FIGURES]
"""

import sys
from pathlib import Path

import numpy as np
import partita
from matplotlib.figure import Figure
from partita.datasets import misclassified, three_regressions

COLUMNS = {"response": "y", "covariates": ["x1", "x2", "x3", "x4"]}
PRIORS = {
    "cohesion": partita.NGG(kappa=0.3, sigma=0.2),
    "likelihood": partita.Gaussian(partita.NormalInverseGamma(mean=0, cov=100, a=2, b=1)),
}
MODELS = {
    "g_A": partita.PPMx(**COLUMNS, **PRIORS, similarity=partita.Compactness()),
    "g_C": partita.PPMx(**COLUMNS, **PRIORS, similarity=partita.Compactness(decay="tlogt")),
    "g = 1": partita.PPMx(**COLUMNS, **PRIORS, similarity=partita.NoSimilarity()),
    "default": partita.PPMx(**COLUMNS),
}
PAPER = {"g_A": "0%", "g_C": "4%", "g = 1": "16%"}

tables = [three_regressions(n=200, seed=seed) for seed in range(10)]
fits = {
    name: [model.fit(data, thin=5, seed=1) for data in tables] for name, model in MODELS.items()
}

print("Misclassified by the sampled partition of least Binder loss")
print(f"{'':8} {'paper':>6} {'median':>7} {'least':>7} {'most':>7}")
for name in MODELS:
    shares = [
        misclassified(fit.partition(loss="binder", search=False), data["group"])
        for fit, data in zip(fits[name], tables, strict=True)
    ]
    figures = " ".join(f"{share:7.1%}" for share in np.quantile(shares, [0.5, 0, 1]))
    print(f"{name:8} {PAPER.get(name, ''):>6} {figures}")

figure = Figure(figsize=(10, 5.5), layout="constrained")
first, grid = tables[0].head(1), np.linspace(-25, 20, 400)
panels = figure.subplots(2, 3, sharex="row", sharey="row").T
for name, (clusters, density) in zip(PAPER, panels, strict=True):
    law = fits[name][0].n_clusters()
    clusters.bar(law["k"], law["probability"])
    clusters.set(title=name, xlabel="number of clusters", ylabel="probability")
    clusters.locator_params(axis="x", integer=True)
    density.plot(grid, fits[name][0].density(first, grid)[0])
    density.axvline(first["y"][0], color="green", linewidth=1)
    density.set(xlabel="y of the first subject (green: observed)", ylabel="predictive density")
path = Path(*sys.argv[1:2], "three_regressions.png")
figure.savefig(path, dpi=120)
print(f"Drew {path}")
