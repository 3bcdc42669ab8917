from itertools import pairwise

import numpy as np
import pytest

from imgclust.points.perceptron import load_perceptron, log_odds, save_perceptron
from scripts.training.perceptron import fit_perceptron


def network(*sizes):
    rng = np.random.default_rng(0)
    return tuple(rng.standard_normal((before + 1, after), np.float32) for before, after in pairwise((*sizes, 1)))


@pytest.mark.parametrize("sizes", [(1,), (3, 5), (40, 48), (41, 7, 18), (2, 9, 9, 3)])
@pytest.mark.parametrize("count", [0, 1, 300])
def test_agrees_with_matrix_products(sizes, count):
    layers = network(*sizes)
    values = rows = np.random.default_rng(1).normal(size=(count, sizes[0]))
    for layer in layers[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    np.testing.assert_allclose(log_odds(layers, rows), values @ layers[-1][:-1, 0] + layers[-1][-1], atol=1e-3)


def test_a_row_gets_the_same_bits_in_any_company(monkeypatch):
    layers, rows = network(13, 22, 6), np.random.default_rng(1).normal(size=(20_001, 13))
    rows[::50] = np.nan
    odds = log_odds(layers, rows)
    monkeypatch.setenv("IMGCLUST_THREADS", "3")
    np.testing.assert_array_equal(log_odds(layers, rows[::-1])[::-1], odds)
    assert [log_odds(layers, row[None])[0] for row in rows[1:50]] == odds[1:50].tolist()


def test_rows_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="rows of 3 numbers"):
        log_odds(network(3, 5), np.zeros((2, 4)))


def test_fitting_follows_the_weights_repeats_and_survives_a_file(tmp_path):
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    clear = abs(rows).min(1) > 0.5  # near an axis, a small network can only ramp
    answers, rows = rows.prod(1) > 0, np.float32(rows * [1, 1000] + 50)
    examples = np.r_[rows, rows], np.r_[answers, ~answers], np.repeat(np.float32([9, 1]), 2000)
    layers = fit_perceptron(*examples, hidden=(32, 16), steps=2000)
    save_perceptron(tmp_path / "a.npz", fit_perceptron(*examples, hidden=(32, 16), steps=2000))
    odds = log_odds(layers, rows)
    assert np.array_equal(log_odds(load_perceptron(tmp_path / "a.npz"), rows), odds)
    assert np.mean((odds > 0) == answers) > 0.95
    assert np.median(abs(odds[clear])) == pytest.approx(np.log(9), abs=0.5)
