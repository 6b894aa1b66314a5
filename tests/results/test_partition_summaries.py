"""The Rust summaries of label draws, against their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from partita import ModelError, _core
from partita.results.partitions import by_size

LOSSES = ["binder", "vi"]
WIDTHS = [np.uint8, np.uint16, np.uint32]


def noisy_draws(seed, n, count, noise=0.3, k=3, dtype=np.uint8):
    """Draws around two partitions, with strays, and labelled differently each time."""
    rng = np.random.default_rng(seed)
    draws = rng.integers(k, size=(2, n))[(rng.random(count) < 0.4).astype(int)]
    draws = np.where(rng.random(draws.shape) < noise, rng.integers(k + 2, size=draws.shape), draws)
    shuffled = (rng.permutation(k + 2)[draw] for draw in draws)
    return np.array([np.unique(draw, return_inverse=True)[1] for draw in shuffled], dtype)


def together(partitions):
    return partitions[..., :, None] == partitions[..., None, :]


def distances(candidates, draws, loss):
    """(candidates, draws), from pairs of subjects and not from contingency tables."""
    a, b = together(candidates).astype(float), together(draws).astype(float)
    own, drawn, shared = a.sum(2)[:, None], b.sum(2)[None], np.einsum("cij,dij->cdi", a, b)
    if loss == "vi":
        return np.log2(own * drawn / shared**2).mean(2)
    return (own + drawn - 2 * shared).mean(2) / draws.shape[1]


def every_partition(n):
    found = [[0]]
    for _ in range(n - 1):
        found = [[*head, label] for head in found for label in range(max(head) + 2)]
    return np.array(found)


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), n=st.integers(1, 8), noise=st.floats(0, 1))
def test_the_search_finds_the_optimum_by_enumeration(loss, seed, n, noise):
    draws = noisy_draws(seed, n, 30, noise)
    found = _core.point_estimate(draws, loss, True, 1)
    best = distances(every_partition(n), draws, loss).mean(1).min()
    assert distances(found[None], draws, loss).mean() == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("loss", LOSSES)
def test_no_single_move_or_draw_beats_the_search(loss):
    draws = noisy_draws(1, 50, 60)
    found = _core.point_estimate(draws, loss, True, 1)
    moves = [
        np.where(np.arange(50) == i, label, found)
        for i in range(50)
        for label in range(found.max() + 2)
    ]
    value = distances(found[None], draws, loss).mean()
    assert value <= distances(np.array(moves), draws, loss).mean(1).min() + 1e-12
    assert value < distances(draws, draws, loss).mean(1).min()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n", [1, 7, 45])
def test_the_best_draw_and_the_distances_follow_their_definitions(loss, n):
    draws = noisy_draws(2, n, 90)
    table = distances(draws, draws, loss)
    found = _core.point_estimate(draws, loss, False, 1)
    index = np.flatnonzero((draws == found).all(1))[0]
    assert table[index].mean() == pytest.approx(table.mean(1).min(), abs=1e-12)
    np.testing.assert_allclose(_core.distances(draws, found, loss, 1), table[index], atol=1e-12)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(("n", "count"), [(70, 33), (3, 33_000)])
def test_coclustering_is_the_share_of_draws(dtype, n, count):
    draws = noisy_draws(3, n, count, dtype=dtype)
    np.testing.assert_allclose(_core.coclustering(draws, 2), together(draws).mean(0), atol=1e-15)


def test_the_commonest_partitions_ignore_how_clusters_are_labelled():
    draws = noisy_draws(4, 6, 2000, noise=0.1)
    _, counts = np.unique(together(draws).reshape(2000, -1), axis=0, return_counts=True)
    index, shares = _core.most_frequent(draws, 10**6, 1)
    np.testing.assert_allclose(shares, np.sort(counts)[::-1] / 2000)
    assert (together(draws) == together(draws[index[0]])).all((1, 2)).mean() == shares[0]


def test_membership_matches_each_drawn_cluster_to_the_one_that_holds_most_of_it():
    draws = noisy_draws(5, 2100, 20)
    partition = draws[0].astype(np.uint32)
    expected = np.zeros((2100, partition.max() + 1))
    for draw in draws:
        match = np.array([np.bincount(partition[draw == j]).argmax() for j in np.unique(draw)])
        expected[np.arange(2100), match[draw]] += 1 / 20
    np.testing.assert_allclose(_core.membership(draws, partition, 2), expected)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("search", [True, False])
def test_estimates_depend_on_neither_threads_nor_label_width(loss, search):
    draws = noisy_draws(6, 1100, 30, noise=0.1)
    first, *others = (
        _core.point_estimate(draws.astype(dtype), loss, search, threads)
        for threads, dtype in enumerate(WIDTHS, 1)
    )
    assert all(np.array_equal(first, other) for other in others)


def test_more_than_256_clusters_are_kept_apart():
    draws = np.tile(np.arange(520, dtype=np.uint16) // 2, (5, 1))
    for loss in LOSSES:
        assert np.array_equal(by_size(_core.point_estimate(draws, loss, True, 1)), draws[0])


@pytest.mark.parametrize(
    "draws",
    [np.zeros((0, 3)), np.zeros((3, 0)), np.full((2, 3), 200), np.zeros((4, 3), order="F")],
)
def test_impossible_labels_are_an_error_and_no_panic(draws):
    with pytest.raises(ModelError):
        _core.point_estimate(draws.astype(np.uint8), "vi", True, 1)


def test_labels_go_by_size_and_then_by_first_appearance():
    assert by_size([7, 3, 5, 5, 5, 3, 7, 9]).tolist() == [1, 2, 0, 0, 0, 2, 1, 3]
