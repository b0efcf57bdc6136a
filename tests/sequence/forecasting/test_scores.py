import numpy as np
import pytest
from scipy.stats import norm

from sequence.forecasting.config import LEVELS
from sequence.forecasting.scores import pinball_rows, score


def test_pinball_charges_each_side_by_its_level():
    rows = pinball_rows([[-0.01, 0.02]] * 2, [0.0, 0.03], levels=[0.1, 0.8])
    assert rows == pytest.approx([(0.1 * 100 + 0.2 * 200) / 2, (0.1 * 400 + 0.8 * 100) / 2])


def test_price_scores_match_values_worked_by_hand():
    # Closes 100 and 50 move to 110 and 48; the medians say 104 and 50; the last row is not yet known.
    quantiles = np.log([1.04, 1, 1])[:, None] + (np.array(LEVELS) - 0.5) / 10
    scores = score(quantiles, np.log([1.1, 0.96, np.nan]), [100, 50, 70])
    expected = {"mae": 4, "mse": 20, "rmse": 20**0.5, "r2": 1 - 20 / 31**2, "mae_vs_naive": 4 / 6}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["coverage90"] == 0.5
    assert all(type(value) is float for value in scores.values())


def test_a_point_forecast_pays_half_its_error():
    assert score(np.zeros((2, 19)), [0.01, -0.03], [1, 1])["pinball_bp"] == pytest.approx(100)


def test_crps_of_a_normal_forecast_is_near_its_closed_form():
    actual = norm.ppf(np.arange(0.5, 2000) / 2000, scale=0.01)
    scores = score(np.tile(norm.ppf(LEVELS, scale=0.01), (2000, 1)), actual, np.ones(2000))
    assert scores["crps_bp"] == pytest.approx(100 / np.sqrt(np.pi), rel=0.01)
    assert scores["coverage90"] == 0.9


def test_undefined_scores_are_none():
    flat = score(np.zeros((3, 19)), np.zeros(3), np.full(3, 0.1))
    assert [name for name, value in flat.items() if value is None] == ["r2", "mae_vs_naive"]
    assert score(np.zeros((0, 19)), [], []) == dict.fromkeys(flat)


@pytest.mark.parametrize(
    ("quantiles", "close", "message"),
    [
        (np.zeros((1, 5)), [1], r"\(1, 19\)"),
        (np.zeros((1, 19)), [1, 2], "last_close"),
        (np.full((1, 19), np.nan), [1], "finite"),
    ],
)
def test_bad_forecasts_are_refused(quantiles, close, message):
    with pytest.raises(ValueError, match=message):
        score(quantiles, [0.0], close)
