"""A clock that NTP and GPS cannot step."""

import time

import numpy as np
from numpy.typing import NDArray

_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # the first counts sleep too
_MIN_STEP_S = 0.5
_MAX_FRAME_AGE_S = 60


class SteadyClock:
    """Starts at the wall clock's time, and then only counts seconds."""

    def __init__(self) -> None:
        self._origin_s = time.time() - time.clock_gettime(_UPTIME)
        self._lead_s = self._former_lead_s = 0.0  # of the wall clock

    def now_s(self) -> float:
        return time.clock_gettime(_UPTIME) + self._origin_s

    def undo_steps(self, times_s: NDArray[np.float64]) -> None:
        """Move fresh wall-clock stamps onto this clock. Those of other clocks stay as they are."""
        before_s, wall_s, now_s = self.now_s(), time.time(), self.now_s()
        is_exact = now_s - before_s < _MIN_STEP_S / 2  # the process may have been paused
        if is_exact and abs(wall_s - now_s - self._lead_s) > _MIN_STEP_S:
            self._former_lead_s, self._lead_s = self._lead_s, wall_s - now_s
        if self._lead_s or self._former_lead_s:
            # A frame that waited in a queue was stamped before the step.
            new_s, old_s = times_s - self._lead_s, times_s - self._former_lead_s
            nearest_s = np.where(abs(new_s - now_s) <= abs(old_s - now_s), new_s, old_s)
            np.copyto(times_s, nearest_s, where=abs(nearest_s - now_s) < _MAX_FRAME_AGE_S)

    def wall_offset_s(self, source_now_s: float) -> float:
        """What turns a source's time into a date. A source with its own calendar keeps it."""
        now_s = self.now_s()
        # Whole seconds keep stored samples on the grid.
        return round(time.time() - now_s) if abs(source_now_s - now_s) < _MAX_FRAME_AGE_S else 0
