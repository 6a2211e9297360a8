"""What real loggers make of exact signals: slow, coarse, noisy, late and offset."""

from dataclasses import dataclass

import numpy as np

from drivenorm.pipeline.signals import PEDAL, SPEED, TIME, Rows


@dataclass(frozen=True)
class Sensors:
    """The defaults are a good CAN bus."""

    period_s: float = 0.1
    jitter: float = 0.0  # a share of the period
    speed_step_kmh: float = 0.01
    speed_noise_kmh: float = 0.0
    speed_delay_s: float = 0.0
    pedal_step_pct: float = 0.1
    pedal_noise_pct: float = 0.0
    rest_pct: float = 0.0

    def record(self, ticks: Rows, rng: np.random.Generator) -> Rows:
        """Return the samples that these sensors would log."""
        exact_s = ticks[:, TIME]
        time_s = np.arange(exact_s[0], exact_s[-1], self.period_s)
        time_s += self.period_s * self.jitter * rng.random(len(time_s))
        samples: Rows = ticks[np.searchsorted(exact_s, time_s - 1e-6).clip(max=len(ticks) - 1)]
        speed_kmh = np.interp(time_s - self.speed_delay_s, exact_s, ticks[:, SPEED])
        speed_kmh += rng.normal(0, self.speed_noise_kmh, len(time_s)) * (speed_kmh > 0)
        pedal_pct = self.rest_pct + samples[:, PEDAL] * (1 - self.rest_pct / 100)
        pedal_pct += rng.normal(0, self.pedal_noise_pct, len(time_s))
        samples[:, TIME] = time_s
        samples[:, SPEED] = np.round(speed_kmh.clip(0) / self.speed_step_kmh) * self.speed_step_kmh
        samples[:, PEDAL] = np.round(pedal_pct.clip(0) / self.pedal_step_pct) * self.pedal_step_pct
        return samples


def random_sensors(rng: np.random.Generator) -> Sensors:
    period_s = rng.choice([0.1, 0.1, 0.1, 0.1, 0.2, 0.5, 0.9, 1.0, 1.0, 1.0, 1.6, 2.0])
    return Sensors(
        period_s=period_s,
        jitter=rng.choice([0, 0, 0.3]),
        speed_step_kmh=rng.choice([0.01, 0.1, 1.0, 1.0]),
        speed_noise_kmh=rng.choice([0, 0, 0.1, 0.3]),
        speed_delay_s=rng.choice([0, rng.uniform(-0.3, 0.6)]),
        pedal_step_pct=rng.choice([0.1, 0.4, 0.4, 1.0]),
        pedal_noise_pct=rng.choice([0, 0, 0.2, 0.5]),
        rest_pct=rng.choice([0, rng.uniform(0, 16)]),
    )
