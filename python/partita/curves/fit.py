"""The fit of a curve."""

import polars as pl

from partita.curves.plots import CurvePlots
from partita.curves.posterior import CurvePosterior
from partita.results import arguments
from partita.results.fit import Fit
from partita.results.layout import Section
from partita.results.summary import law_of_k, top_of, without_intervals


class CurveFit(Fit):
    """A fitted `RestrictedDPM`."""

    models = "RestrictedDPM"
    posterior: CurvePosterior

    @property
    def plot(self) -> CurvePlots:
        """Plots of this fit, such as `fit.plot.curve()`. They need matplotlib."""
        return CurvePlots(self, self.posterior)

    def runs(self, level: float = 0.9) -> pl.DataFrame:
        """The estimated runs in order of x, each with the coefficients that it needs.

        A Gaussian run has `degree`, `intercept`, `beta[x]`, `beta[x^2]`, ... for powers of
        x - `origin`, and `noise`, also called `sd`. A run of counts has `rate`. Any season is
        left out.

        Parameters
        ----------
        level : The probability that each interval holds.
        """
        table = self.posterior.runs(arguments.level(level))
        noise = [name for name in table.columns if name.startswith("noise")]
        return table.with_columns(pl.col(name).alias(name.replace("noise", "sd")) for name in noise)

    def jumps(self, level: float = 0.9) -> pl.DataFrame:
        """Each change between the estimated runs: where it is, how sure, and how large.

        `at` is the first x after it. `probability` is that of a boundary between the middles of
        the runs on each side. `size` is the step in the curve, less any season, and `slope_change`
        the change in its slope. A change in the noise alone has both near 0. `at`, `size` and
        `slope_change` have `_lower` and `_upper` limits.

        Parameters
        ----------
        level : The probability that each interval holds.
        """
        return self.posterior.jumps(arguments.level(level))

    def boundaries(self) -> pl.DataFrame:
        """The probability of a boundary between each two neighbouring values of x."""
        return self.posterior.boundaries()

    def _findings(self) -> list[Section]:
        runs = without_intervals(self.posterior.runs(0.9)).drop("cluster")
        if powers := [name for name in runs.columns if name.startswith("beta[")]:
            needed = (pl.when(pl.col("degree") > i).then(pl.col(n)) for i, n in enumerate(powers))
            runs = runs.with_columns(needed)
        jumps = self.jumps().drop("slope_change_lower", "slope_change_upper", strict=False)
        if not powers:
            runs, jumps = (
                runs.drop("origin", strict=False),
                jumps.drop("slope_change", strict=False),
            )
        return [
            law_of_k(self.posterior),
            top_of("Estimated runs", lambda: _with_plain_x(runs), "runs"),
            top_of("Changes (90% intervals)", lambda: _with_plain_x(jumps), "jumps"),
        ]


def _with_plain_x(table: pl.DataFrame) -> pl.DataFrame:
    """Values of x are often years, which take no commas and need all their digits."""
    places = table.select(pl.selectors.matches("^(from|to|origin|at.*)$") & pl.selectors.numeric())
    texts = {c.name: [f"{v:.6g}" if v % 1 else f"{v:.0f}" for v in c] for c in places}
    return table.with_columns(pl.Series(name, text, pl.String) for name, text in texts.items())
