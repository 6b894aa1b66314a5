"""Finds regions in which rent depends on floor area in different ways, on a simulated map.

The coordinates are covariates under the joint auxiliary similarity, so a region may be a tilted
ellipse. They do not enter the regression.

Usage: python examples/spatial.py [FOLDER FOR THE FIGURE]
"""

import sys
from pathlib import Path

import numpy as np
import partita
import polars as pl
from matplotlib.figure import Figure

CENTRES = np.array([[2.0, 2.5], [5.0, 5.0], [8.0, 3.0], [2.5, 8.0]])
SHAPES = np.array(
    [[[1, 0], [0, 0.7]], [[1.5, 0], [1.3, 0.4]], [[0.6, 0], [0, 1.2]], [[1.1, 0], [-0.3, 0.5]]]
)
BASE_RENT, RENT_PER_METRE = np.array([300, 500, 150, 700]), np.array([6, 14, 10, 3])

rng, n = np.random.default_rng(0), 800
region = rng.integers(4, size=n)
east, north = (CENTRES[region] + np.einsum("nij,nj->ni", SHAPES[region], rng.normal(size=(n, 2)))).T
area = rng.uniform(30, 120, n)
rent = rng.normal(BASE_RENT[region] + RENT_PER_METRE[region] * area, 50)
flats = pl.DataFrame({"east": east, "north": north, "area": area, "rent": rent})

model = partita.PPMx(
    response="rent",
    covariates=["east", "north"],
    predictors=["area"],
    similarity=partita.Auxiliary(partita.NormalInverseWishart()),
)
fit = model.fit(flats, seed=1)
print(fit.summary())
print(
    f"Outside their simulated region: {partita.datasets.misclassified(fit.partition(), region):.1%}"
)

side = np.linspace(-2.5, 11, 50)
places = pl.DataFrame({"north": side}).join(pl.DataFrame({"east": side}), how="cross")
surface = fit.predict(places.with_columns(area=70))["mean"].to_numpy().reshape(50, 50)

figure = Figure(figsize=(10, 4.4), layout="constrained")
left, right = figure.subplots(1, 2, sharex=True, sharey=True)
left.scatter(east, north, c=fit.partition(), cmap="tab10", vmax=10, s=10)
left.set(title="Estimated regions", xlabel="east", ylabel="north")
figure.colorbar(right.pcolormesh(side, side, surface), label="rent")
right.set(title="Predicted rent for 70 m²", xlabel="east")
path = Path(*sys.argv[1:2], "spatial.png")
figure.savefig(path, dpi=120)
print(f"Drew {path}")
