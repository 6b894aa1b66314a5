"""The models as scikit-learn estimators, for pipelines and cross-validation."""

from partita.extras import import_extra

import_extra("sklearn", package="scikit-learn", extra="sklearn", purpose="partita.sklearn")

from partita.sklearn.clustering import MixtureClusterer  # noqa: E402
from partita.sklearn.regression import PPMxClassifier, PPMxRegressor  # noqa: E402

__all__ = ["MixtureClusterer", "PPMxClassifier", "PPMxRegressor"]
