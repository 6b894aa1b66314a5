"""A fit with very many subjects keeps the labels of only some draws."""

import numpy as np
import partita as pt
from partita.mixture import sampler, trial
from results.fits import CASES, unsettled


def test_keeping_fewer_labels_changes_no_draw(monkeypatch, tmp_path):
    case = CASES["probit"]
    monkeypatch.setattr(trial, "_MOST_SUBJECTS", 30)
    whole = case.fit(draws=100)
    monkeypatch.setattr(sampler, "_MOST_FULLY_LABELLED", 30)
    case.fit(draws=43).save(tmp_path / "fit")
    with unsettled():
        sparse = pt.load(tmp_path / "fit").extend(57)
    np.testing.assert_array_equal(sparse.labels, whole.labels[:, ::8])
    np.testing.assert_equal(sparse.traces(), whole.traces())
    means = [fit.predict(case.new)["mean"] for fit in (sparse, whole)]
    np.testing.assert_allclose(*means, atol=3 * 0.5 / np.sqrt(26))
    assert sparse.clusters().height == sparse.partition().max() + 1
    assert sparse.credible_ball().radius >= 0
    assert "draws" in sparse.summary()
