"""Fits saved by each release still open, answer as they did, and resume."""

import json

import numpy as np
import partita
import pytest
from results.fits import CASES, unsettled
from results.write_saved_fits import FOLDER, answers

FILES = sorted(FOLDER.glob("*/*.partita"))


def test_every_model_has_a_saved_fit():
    assert {path.stem for path in FILES} >= set(CASES)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_fit_opens_whole(path):
    fit = partita.load(path)
    expected, found = (
        json.loads(path.with_name("answers.json").read_text())[path.stem],
        answers(fit),
    )
    for quantity, values in expected.items():
        np.testing.assert_allclose(found[quantity], values, rtol=1e-6, atol=1e-9, err_msg=quantity)
    assert fit.summary()
    with unsettled():
        np.testing.assert_array_equal(fit.extend(3).labels[:, :5], fit.labels)
