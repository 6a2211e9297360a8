"""CAN frames as they travel: in arrays, never as one object each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivenorm_dbc.plan import BUS_NAME_BYTES, MAX_DATA_BYTES

FRAME = np.dtype(
    [
        ("time_s", "f8"),
        ("key", "u4"),  # the id, plus EXTENDED_FLAG for a 29-bit one
        ("length", "u4"),
        ("bus", "u1", BUS_NAME_BYTES),  # zeros where the source has only one bus
        ("data", "u1", MAX_DATA_BYTES),
    ]
)


@dataclass(frozen=True)
class FrameBatch:
    """Data frames in order of arrival. `read_count` includes those that the source skipped."""

    frames: NDArray[np.void]
    read_count: int
