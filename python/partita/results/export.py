"""A fit in ArviZ's form."""

import re
from typing import Any

import numpy as np

from partita._core import __version__
from partita.arrays import Floats
from partita.extras import import_extra
from partita.memory import require_memory
from partita.results.posterior import Posterior


def to_arviz(posterior: Posterior, log_likelihood: bool) -> Any:
    """Traces named `beta[a]`, `beta[b]` become one variable `beta`, labelled a and b."""
    arviz = import_extra("arviz_base", package="arviz-base", extra="arviz", purpose="to_arviz()")
    variables: dict[str, Any] = {}
    indexed: dict[str, dict[str, Floats]] = {}
    for name, trace in posterior.traces().items():
        if match := re.fullmatch(r"(\w+)\[(.*)\]", name, re.DOTALL):
            indexed.setdefault(match[1], {})[match[2]] = trace
        else:
            # ArviZ reserves "log_likelihood" for the pointwise values.
            variables["total_log_likelihood" if name == "log_likelihood" else name] = trace.copy()
    variables |= {name: np.stack([*traces.values()], axis=-1) for name, traces in indexed.items()}
    dims = {name: [f"{name}_term"] for name in indexed}
    coords: dict[str, Any] = {f"{name}_term": list(traces) for name, traces in indexed.items()}
    groups = {"posterior": variables}
    if log_likelihood:
        n, roles = posterior.n_subjects, posterior.roles
        require_memory(
            8 * variables["k"].size * n,
            f"the pointwise log likelihood of {n:,} subjects",
            "pass log_likelihood=False, and use fit.loo(), which works in chunks",
        )
        groups["log_likelihood"] = {"response": _untied(posterior.log_likelihood(0, n))}
        dims["response"] = ["subject"]
        if roles.subject is None and roles.response:
            groups["observed_data"] = {"response": posterior.data[roles.response].to_numpy()}
        elif roles.subject is not None:
            coords["subject"] = posterior.subjects()[roles.subject].to_numpy()
    tree = arviz.from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])
    tree.attrs.update(inference_library="partita", inference_library_version=__version__)
    return tree


def _untied(values: Floats) -> Floats:
    """Moves each draw's values by up to 1e-9, in place.

    A posterior on few partitions repeats its values, and ArviZ's LOO fails on a tail of ties.
    """
    chains, draws, _ = values.shape
    values -= np.linspace(0, 1e-9, chains * draws).reshape(chains, draws, 1)
    return values
