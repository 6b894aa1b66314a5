"""Similarities: what the prior on partitions makes of each cluster's covariates."""

from partita.parts.similarities.auxiliary import Auxiliary, DoubleDipper
from partita.parts.similarities.base import Covariates, NoSimilarity, Similarity, Term
from partita.parts.similarities.compactness import Compactness
from partita.parts.similarities.spread import Gower, Variance

__all__ = [
    "Auxiliary",
    "Compactness",
    "Covariates",
    "DoubleDipper",
    "Gower",
    "NoSimilarity",
    "Similarity",
    "Term",
    "Variance",
]
