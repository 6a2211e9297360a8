"""Factors from a signal's unit to the pipeline's: km/h, percent of travel, and L/h."""

import re

from drivenorm_dbc.errors import InputError

KMH_PER_MPS = 3.6

_FACTORS = {
    "speed": {"km/h": 1.0, "mph": 1.609344, "m/s": KMH_PER_MPS},
    "pedal": {"%": 1.0, "fraction": 100.0, "0-255": 100 / 255},
    "fuel": {"L/h": 1.0, "mL/s": 3.6},
}
_SPELLINGS = {
    "km/h": r"km/?hr?|km?ph|(unit)?kilomet(er|re)s?perhour",
    "mph": r"mph|mi(les?)?/hr?",
    "m/s": r"m/s(ec)?|mps",
    "%": r"%|pct|(unit)?percent",
    "fraction": r"fraction",
    "0-255": r"0-255",
    "L/h": r"l/hr?|lph",
    "mL/s": r"ml/s",
}


def unit_factor(role: str, unit: str | None, signal_name: str) -> float:
    """Return what to multiply a speed, pedal or fuel value by. Never guesses."""
    spelled = re.sub(r"[\s_\[\]]", "", unit or "").casefold()
    for name, factor in _FACTORS[role].items():
        if re.fullmatch(_SPELLINGS[name], spelled):
            return factor
    fault = f"{unit!r} is not a known {role} unit" if spelled else "the DBC gives no unit"
    raise InputError(
        f"{signal_name}: {fault}. State one of {', '.join(_FACTORS[role])}, "
        f"as in {signal_name}:{next(iter(_FACTORS[role]))} or with `unit` in the profile."
    )
