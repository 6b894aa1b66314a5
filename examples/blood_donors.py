"""Plans a blood bank's next quarter from simulated donors' records."""

import partita
import polars as pl
from partita.datasets import DONOR_COEFFICIENTS, blood_donors, misclassified

donations = blood_donors(dates=True)
model = partita.GapTimes(
    subject="id",
    time="date",
    end="end",
    covariates=["age", "distance", "smoker"],
    shared=["female", "rh_negative", "bmi", "haemoglobin"],
)
fit = model.fit(donations, seed=1)
print(fit.summary())

groups = donations.unique("id", keep="first", maintain_order=True)["group"]
print(f"\nOutside their simulated group: {misclassified(fit.partition(), groups):.1%} of donors")

print("\nEffects on the log gap, with 90% intervals:")
print(
    fit.coefficients().with_columns(truth=pl.col("name").replace_strict(dict(DONOR_COEFFICIENTS)))
)

print("\nDays to the second donation of a new young donor, and of a new older one:")
newcomers = {
    "age": [23, 52],
    "distance": [14.0, 3.0],
    "smoker": [1, 0],
    "female": [0, 0],
    "rh_negative": [0, 0],
    "bmi": [24.0, 24.0],
    "haemoglobin": [14.5, 14.5],
}
print(fit.predict(newcomers).select("median", "mean", "lower", "upper"))

print("\nThe gap in progress for five known donors, given their histories and the days waited:")
print(fit.next_gap([1, 2, 3, 4, 5]).select("id", "waited", "median", "lower", "upper"))

print(f"\nDonors who have not stopped for good: {fit.active().mean():.1%}")

print("\nDonations by these donors in the next 90 days:")
print(fit.expected_events(90))
