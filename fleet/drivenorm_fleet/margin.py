"""How sure the mean of a few values is."""

import math

import numpy as np
from numpy.typing import NDArray


def margin_90(values: NDArray[np.float64]) -> float:
    """From their mean to either end of its 90% interval, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.95) * values.std(ddof=1) / math.sqrt(len(values)))
