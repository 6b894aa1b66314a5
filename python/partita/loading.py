"""Opening a saved fit of any model."""

import os

from partita.curves.fit import CurveFit
from partita.curves.sampled import Sampled
from partita.curves.solved import Solved
from partita.joint.fit import MixtureFit
from partita.joint.posterior import MixturePosterior
from partita.mixture.fit import GapFit, RegressionFit
from partita.mixture.gaps import GapPosterior
from partita.mixture.regression import RegressionPosterior
from partita.results import storage
from partita.results.fit import Fit
from partita.results.posterior import Posterior

_FIT_TYPES: dict[type[Posterior], type[Fit]] = {
    RegressionPosterior: RegressionFit,
    GapPosterior: GapFit,
    MixturePosterior: MixtureFit,
    Solved: CurveFit,
    Sampled: CurveFit,
}


def load(path: str | os.PathLike[str]) -> Fit:
    """Reads a fit that `Fit.save` wrote. It runs no code from the file.

    Parameters
    ----------
    path : The file, from this release or an earlier one.
    """
    posterior = storage.read(path, {each.kind: each for each in _FIT_TYPES})
    return _FIT_TYPES[type(posterior)](posterior)
