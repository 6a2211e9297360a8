import numpy as np
import pytest

from drivenorm_training.metrics import intraclass_correlation, within_deviation


def test_icc_gives_the_textbook_value():
    # Shrout and Fleiss (1979), Table 2, for which they give ICC(1,1) = 0.17.
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert intraclass_correlation(np.exp(ratings)) == pytest.approx(0.17, abs=0.005)


def test_known_variances_are_recovered_from_uneven_groups():
    rng = np.random.default_rng(0)
    scores = [
        np.exp(rng.normal(0, 0.6) + rng.normal(0, 0.3, rng.integers(2, 8))) for _ in range(2000)
    ]
    assert within_deviation(scores) == pytest.approx(0.3, abs=0.01)
    assert intraclass_correlation(scores) == pytest.approx(0.8, abs=0.02)
