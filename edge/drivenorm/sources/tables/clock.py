"""A table's time cells as seconds: numbers in any unit, times of day, and dates."""

import re
from collections.abc import Callable, Iterable
from datetime import date

import numpy as np

from drivenorm.sources.tables.cells import Cells, Mask, Values, number_in
from drivenorm.sources.tables.columns import Column
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.names import words_of
from drivenorm_dbc.units import FACTORS, known_unit, unit_factor

DAY_S, HOUR_S = 86_400, 3_600

_DATE_ORDERS = ("dmy", "mdy", "ymd")
_STAMP = re.compile(
    r"(?P<before>.*?)T?(?<![\d.])(?P<hours>\d{1,4}):(?P<minutes>[0-5]?\d):(?P<seconds>[0-6]?\d)"
    r"(?:[.,:](?P<fraction>\d+))?(?!\d)\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*"
    r"(?:(?:GMT|UTC)?\s*(?P<zone_hours>[-+]\d\d?):?(?P<zone_minutes>\d\d)?\b|[a-z]{1,5}\b)?"
    r"(?P<after>[^:]*)",
    re.IGNORECASE,
)
_MINUTES_AND_SECONDS = re.compile(r"(\d{1,4}):([0-5]\d[.,]\d+)")  # as a spreadsheet shortens it
_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?![\d:])")
_ELAPSED_DAYS = re.compile(r"(\d{1,6}) days?")
# Phone apps write the month in the phone's language.
_MONTHS = (
    *("jan|ene|gen", "fe[bv]", "mae?r|mr[zt]", "a[pvb]r", "ma[yig]|mei", "jui?n|giu"),
    *("jui?l|lug", "aug|ago|aou", "se[pt]", "o[ckut]t", "nov", "d[ei][cz]"),
)
_UNIX_UNITS = ("s", "ms", "us", "ns")
_UNIX_TIMES_S = 1e9, 4e9  # 2001 to 2096
_SPREADSHEET_EPOCH_DAY = 25_569  # 1970, in days as spreadsheets count them
_LIKELY_STEPS_S = 1e-3, 5.0
_SLOW_STEP_S = 10.0


class Clock:
    """Reads one table's times. `period_s` is where they start again from zero, if they do."""

    def __init__(self, column: Column, warn: Callable[[str], None]) -> None:
        self.period_s: float | None = None
        self._column, self._warn = column, warn
        stated_order = (column.unit or "").casefold()
        self._orders = {stated_order} if stated_order in _DATE_ORDERS else set(_DATE_ORDERS)
        self._to_seconds: Callable[[Values], Values] | None = None
        self._has_stamps = False
        self._days_s: dict[str, float | None] = {}

    def read(self, times: Cells, dates: Cells | None) -> tuple[Values, Mask]:
        """Return seconds, and which cells were neither a time nor empty."""
        self._learn_date_order([*times.texts, *(dates.texts if dates else ())])
        values, is_unknown = times.read(self._meaning)
        if not self._has_stamps:
            if self._to_seconds is None and np.isfinite(values).any():
                self._to_seconds = self._find_conversion(values[np.isfinite(values)])
            return self._to_seconds(values) if self._to_seconds else values, is_unknown
        is_bare_number = (times.text_ids == 0) & ~np.isnan(values)
        if dates and len(dates.texts) > 1 and self.period_s == DAY_S:
            days_s, is_unknown_day = dates.read(self._day_s)
            values, is_unknown = values + days_s, is_unknown | is_unknown_day
        return np.where(is_bare_number, np.nan, values.round(6)), is_unknown | is_bare_number

    def _meaning(self, text: str) -> float | None:
        if found := _MINUTES_AND_SECONDS.fullmatch(text):
            self._has_stamps, self.period_s = True, HOUR_S
            return 60 * int(found[1]) + float(found[2].replace(",", "."))
        if not (found := _STAMP.fullmatch(text)):
            return number_in(text, "time", self._column.unit)
        day = f"{found['before']} {found['after']}".strip(" ,_-")
        day_s = self._day_s(day) if day else 0.0
        if day_s is None:
            return None
        self._has_stamps, self.period_s = True, None if day else DAY_S
        return day_s + _time_of_day_s(found)

    def _day_s(self, text: str) -> float | None:
        if text not in self._days_s:
            self._days_s[text] = self._parse_day_s(text)
        return self._days_s[text]

    def _parse_day_s(self, text: str) -> float | None:
        if found := _ELAPSED_DAYS.fullmatch(text):
            return DAY_S * int(found[1])
        if found := _NUMERIC_DATE.search(text):
            days = {day for order, day in _readings(found).items() if order in self._orders}
        else:
            days = _days_in_words(text)
        if len(days) > 1:
            flag = f"--time {self._column.title + ':dmy'!r}"
            raise InputError(
                f"the date {text!r} can be read in more than one way. Give {flag} for day first, "
                "or :mdy for month first, or :ymd."
            )
        return (days.pop() - date(1970, 1, 1)).total_seconds() if days else None

    def _learn_date_order(self, texts: Iterable[str]) -> None:
        """One date such as 15/01/2024 settles how the others are read."""
        for found in filter(None, map(_NUMERIC_DATE.search, texts)):
            if len(self._orders) == 1:
                return
            self._orders = self._orders & _readings(found).keys() or self._orders

    def _find_conversion(self, numbers: Values) -> Callable[[Values], Values]:
        """Go by the stated unit or, without one, by the numbers' size and step."""
        title, unit = self._column.title, self._column.unit
        steps = np.abs(np.diff(numbers))
        step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
        self.period_s = DAY_S if numbers[0] < DAY_S else None  # seconds since midnight, perhaps
        if known_unit("time", unit) or (unit and self._column.is_named):
            factor = unit_factor("time", unit, title)
            if step * factor >= _SLOW_STEP_S:
                self._warn(
                    f"rows are {step * factor:g} s apart, too far to follow a drive. "
                    f"If the times are milliseconds, give --time {title + ':ms'!r}."
                )
            return _scaling(factor)
        from_units = (_scaling(FACTORS["time"][name]) for name in _UNIX_UNITS)
        for convert in (*from_units, _from_spreadsheet_days):
            first_s, next_s = convert(numbers[0] + np.array([0, step]))
            if _UNIX_TIMES_S[0] < first_s < _UNIX_TIMES_S[1] and next_s - first_s < _SLOW_STEP_S:
                return convert
        if not _LIKELY_STEPS_S[0] <= round(step, 6) <= _LIKELY_STEPS_S[1]:
            return _scaling(unit_factor("time", None, title))  # which refuses
        if np.isclose(steps, step + 40).any() and (numbers % 100 < 60).all():  # 59, then 100
            self.period_s = DAY_S
            return _from_packed_clock
        self._warn(f"{title!r} states no unit. It steps by {step:g}, so it was read as seconds.")
        return _scaling(1.0)


def _scaling(factor: float) -> Callable[[Values], Values]:
    return lambda numbers: numbers * factor


def _from_spreadsheet_days(days: Values) -> Values:
    return ((days - _SPREADSHEET_EPOCH_DAY) * DAY_S).round(3)


def _from_packed_clock(hhmmss: Values) -> Values:
    """GPS receivers write 10:00:59.5 as 100059.5."""
    return hhmmss // 10_000 * HOUR_S + hhmmss // 100 % 100 * 60 + hhmmss % 100


def _time_of_day_s(stamp: re.Match[str]) -> float:
    hours = int(stamp["hours"])
    if half := stamp["half"]:
        hours = hours % 12 + 12 * (half.lower() == "p")
    zone = stamp["zone_hours"] or "0"
    zone_minutes = 60 * int(zone) + int(zone[0].strip("0") + (stamp["zone_minutes"] or "0"))
    minutes = 60 * hours + int(stamp["minutes"]) - zone_minutes
    return 60 * minutes + float(f"{stamp['seconds']}.{stamp['fraction'] or 0}")


def _readings(found: re.Match[str]) -> dict[str, date]:
    """Return the day that three numbers are, for each order in which people write them so."""
    first, mark, second, third = found.groups()
    orders = {".": ("dmy",), "/": ("dmy", "mdy"), "-": _DATE_ORDERS}[mark]
    readings = {}
    for order in ("ymd",) if len(first) > 2 else orders:
        parts = dict(zip(order, map(int, (first, second, third)), strict=True))
        for day in _valid_day(parts["y"], parts["m"], parts["d"]):
            readings[order] = day
    return readings


def _days_in_words(text: str) -> set[date]:
    """Read `15-Jan-2024`, `Mon Jan 15 2024` and `15 janv. 24`."""
    words = words_of(text)
    months = [at for word in words for at, name in enumerate(_MONTHS, 1) if re.match(name, word)]
    numbers = [int(word) for word in words if word.isdigit() and len(word) <= 4]
    if not months or len(numbers) != 2:
        return set()
    day, year = sorted(numbers) if max(numbers) > 31 else numbers
    month = months[-1]  # a weekday comes first, and may look like a month
    return set(_valid_day(year, month, day))


def _valid_day(year: int, month: int, day: int) -> list[date]:
    try:
        return [date(year + 2000 * (year < 100), month, day)]
    except ValueError:
        return []
