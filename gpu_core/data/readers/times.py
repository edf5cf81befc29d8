"""Cells as times, in seconds since 1970. A date without a time zone is in UTC.

Arrow reads ISO dates. Any other is cut into its day, clock and zone. A file has few distinct days
and zones, and `strptime` reads those.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.columns import SlicedColumn, Spool, chunks
from gpu_core.data.readers.options import DAY_NUMBERS, ReadOptions
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.readers.spelling import absent_spellings, is_among
from gpu_core.data.readers.text import Lines, lengths, matches
from gpu_core.data.seconds import (
    NO_DAY,
    TICKS,
    digits_as_dates,
    digits_pattern,
    parsed_times,
    pattern_of,
    units_of,
)
from gpu_core.spec.times import TIME_UNITS

_NUMBER = r"^-?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d\d?)?|\d{4,},\d+)$"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[ T]\d\d(?::\d\d(?::\d\d(?:\.\d{1,9})?)?)?"
_ISO = rf"^{_ISO_DAY}(?:{_ISO_CLOCK}(?:Z| ?UTC|[-+]\d\d(?::?\d\d)?)?)?$"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.*?)"
    r"(?:(?:,? +|T|:| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    r"(?:[.,](?P<fraction>\d+))?"
    r"(?:\pZ?(?P<half>[AP]M))? ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d:?\d\d)?(?P<year> \d{4})?)?$"
)


def _spellings(*orders: str) -> tuple[str, ...]:
    return tuple(mark.join(order.split()) for order, mark in product(orders, ("/", "-", ".", " ")))


_PLAIN_DAYS = (
    *_spellings("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y"),
    *("%b %d, %Y", "%B %d, %Y", "%d%b%Y"),
)
_ORDERS = (
    (*_spellings("%d %m %Y", "%d %m %y"), "%d %m, %Y", *_PLAIN_DAYS),
    (*_spellings("%m %d %Y", "%m %d %y"), "%m %d, %Y", *_PLAIN_DAYS),
    (*_spellings("%y %m %d"), *_PLAIN_DAYS),
)
"""The patterns of a day, for each order that a file may keep to."""

_YEAR_2100 = 4_102_444_800
_DAY_OF_1970, _DAY_OF_2100 = 25_569, 73_051  # as spreadsheets number them
_REMEDY = "Correct it, or set the `time` option to another column or to `none`."


@dataclass(frozen=True)
class WrittenTimes:
    """Cells of text, taken apart as far as that can be done without knowing the order of a day."""

    text: pa.Array
    is_iso: np.ndarray
    is_number: np.ndarray
    days: pa.Array
    into_day: np.ndarray
    """Seconds after that day's midnight in UTC. NaN for a clock that cannot be."""

    fractions: np.ndarray

    @classmethod
    def of(cls, text: pa.Array) -> "WrittenTimes":
        found = pc.extract_regex(text, _PARTS)
        parts = {
            it.name: own.fill_null("") for it, own in zip(found.type, found.flatten(), strict=True)
        }
        hour, minute, second = (
            _floats(pc.ascii_lpad(parts[name], 1, "0")) for name in ("hour", "minute", "second")
        )
        has_half, is_late = (
            lengths(parts["half"]) > 0,
            pc.starts_with(parts["half"], "p", ignore_case=True),
        )
        fits = (
            np.where(has_half, (hour >= 1) & (hour <= 12), hour < 24)
            & (minute < 60)
            & (second < 60)
        )
        hour = np.where(has_half, hour % 12 + 12 * is_late.to_numpy(False), hour)
        shift = parsed_times(parts["zone"], ["%z", ""]) - NO_DAY
        return cls(
            text,
            matches(text, _ISO),
            matches(text, _NUMBER),
            pc.binary_join_element_wise(parts["day"], parts["year"], ""),
            np.where(fits, 3600 * hour + 60 * minute + second + shift, np.nan),
            _floats(pc.binary_join_element_wise("0.", parts["fraction"], "")),
        )

    def __len__(self) -> int:
        return len(self.text)

    def dates(self, rows: np.ndarray, orders: Sequence[tuple[str, ...]]) -> np.ndarray:
        """float64[orders, marked rows]: NaN where a cell fits none of an order's patterns."""
        if re.search("%[HIcXz]", orders[0][0]):  # a pattern with a clock of its own
            return parsed_times(self.text.filter(rows), orders[0])[None]
        days = self.days.filter(rows).dictionary_encode()
        midnights = np.stack([parsed_times(days, own) for own in orders])
        return midnights + self.into_day[rows] + self.fractions[rows]


TypedTimes: TypeAlias = np.ndarray | pa.Array | WrittenTimes
"""Seconds since 1970, or else timestamps with gaps, numbers of some unit, or text."""


def typed_times(column: pa.Array, options: ReadOptions) -> TypedTimes:
    """It needs to know nothing of the rows before, so any thread can do it."""
    typed = _typed(column, options)
    is_dated = isinstance(typed, pa.TimestampArray) and not typed.null_count
    return _seconds(typed) if is_dated else typed


def _typed(column: pa.Array, options: ReadOptions) -> pa.Array | WrittenTimes:
    """Timestamps or numbers, if the cells are plainly so."""
    if pa.types.is_date(type_ := column.type):
        return column.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(type_) or pa.types.is_integer(type_) or pa.types.is_floating(type_):
        return column
    text = column.cast(pa.string()).fill_null("")
    if not pc.ascii_is_decimal(text).false_count:
        return text.cast(pa.float64())
    may_be_iso = _orders_of(options)[0] in _ORDERS and matches(text[:1], _ISO).any()
    if may_be_iso and not is_among(text, absent_spellings(options)).any():
        for stamps in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                text[:1].cast(stamps)  # a cast that fails takes long, and goes on to the end
                return text.cast(stamps)
        if matches(text, _ISO).all():
            with suppress(pa.ArrowInvalid):
                return _with_zones(text).cast(stamps)
    return WrittenTimes.of(text)


def _orders_of(options: ReadOptions) -> Sequence[tuple[str, ...]]:
    """A usual pattern stands for its order, as an appended file may have other marks."""
    given = options.time_format or ""
    day = re.sub("[ T]%H:%M(:%S)?$", "", given) if "%" in given else ""
    return [order for order in _ORDERS if not day or day in order] or [(day,)]


class Times:
    """A file's times, gathered block by block."""

    def __init__(self, source: Source) -> None:
        self._source, given = source, source.options.time_format or ""
        self._unit = TIME_UNITS.get(given)
        self._pattern = given if "%" in given else ""
        self._orders = _orders_of(source.options)
        self._agreed = Spool(source.context, np.float64)
        self._doubted: dict[tuple[str, ...], Spool] = {}
        """The rows from the first on which the orders differ, as each of them reads those."""

        self._day = self._place = ""
        """A day as the file writes it: the first in doubt, if any was. And where that is."""

        self._least, self._most = np.inf, -np.inf
        """Of the numbers whose unit no option gives."""

        self._finest = 0
        self._too_late: dict[int, Lines] = {}
        """By unit, the rows whose numbers it would put after the year 2100."""

    def add(self, lines: Lines, column: TypedTimes) -> None:
        if not len(column):
            return
        if isinstance(column, WrittenTimes):
            self._add_text(lines, column)
        elif isinstance(column, np.ndarray):
            self._keep(dict.fromkeys(self._orders, column))
        elif pa.types.is_timestamp(column.type):
            lines.refuse(column.is_null().to_numpy(False), f"the time is missing. {_REMEDY}")
        else:
            self._keep(dict.fromkeys(self._orders, self._of_numbers(lines, _floats(column))))

    @property
    def question(self) -> str:
        """What the user has to say, if the times have not settled what they mean."""
        if _DAY_OF_1970 <= self._least <= self._most < _DAY_OF_2100:
            return (
                f"Times such as {self._least:g} may be dates as a spreadsheet numbers them. If so, "
                f"set `time_format={DAY_NUMBERS}`. If they are seconds or only an order, set "
                "`time_format=s`."
            )
        if not self._doubted:
            return ""
        choices = " or ".join(f"`{pattern_of(self._day, order)}`" for order in self._orders)
        return (
            f"No date shows the order of day, month and year in {excerpt(self._day)}, on "
            f"{self._place}. Set the `time_format` option to {choices}."
        )

    def finish(self) -> SlicedColumn | None:
        if not len(self._agreed):
            return None
        read_as = self._source.read_as
        read_as["time_unit"] = "s"
        found = {self._day and pattern_of(self._day, order) for order in self._orders}
        if pattern := (len(found) == 1 and found.pop()) or self._pattern:
            read_as["time_format"] = pattern
        return self._agreed

    def _add_text(self, lines: Lines, cells: WrittenTimes) -> None:
        text = cells.text
        absent = is_among(text, ["", *absent_spellings(self._source.options)])
        lines.refuse(absent, f"the time is missing. {_REMEDY}")
        times = np.full(len(text), np.nan)
        if self._orders[0] not in _ORDERS:
            times = cells.dates(np.isnan(times), self._orders)[0]
        if (is_iso := np.isnan(times) & cells.is_iso).any():
            times[is_iso] = _iso_dates(text.filter(is_iso), lines.select(is_iso))
        if (is_number := np.isnan(times) & cells.is_number).any():
            numbers = _floats(pc.replace_substring(text.filter(is_number), ",", "."))
            times[is_number] = self._of_numbers(lines.select(is_number), numbers)
        if not (rest := np.isnan(times)).any():
            self._keep(dict.fromkeys(self._orders, times))
            return
        readings = np.tile(times, (len(self._orders), 1))
        readings[:, rest] = cells.dates(rest, self._orders)
        has_failed = np.logical_or.accumulate(np.isnan(readings), axis=1)
        lines.refuse(np.logical_and.reduce(has_failed), self._no_date)
        fitting = {
            order: own
            for order, own, failed in zip(self._orders, readings, has_failed[:, -1], strict=True)
            if not failed
        }
        self._day = self._day or cells.days[int(rest.argmax())].as_py()
        if not self._place and (differs := np.ptp([*fitting.values()], axis=0) > 0).any():
            self._place = lines.place(int(differs.argmax()))
            self._day = cells.days[int(differs.argmax())].as_py()
            self._doubted = {order: Spool(self._source.context, np.float64) for order in fitting}
        self._keep(fitting)

    @property
    def _no_date(self) -> str:
        if self._pattern:
            return f"the time does not fit the `time_format` {self._pattern}. {_REMEDY}"
        return (
            "the time is no number, and no date that fits the others. Give its pattern as the "
            f"`time_format` option, such as `%d.%m.%Y %Hh%M`. Or c{_REMEDY[1:]}"
        )

    def _keep(self, readings: dict[tuple[str, ...], np.ndarray]) -> None:
        """`readings` has the times by each order that has fitted all rows so far."""
        self._orders = list(readings)
        if self._doubted and len(readings) == 1:
            for chunk in chunks(self._doubted[self._orders[0]]):
                self._agreed.append(chunk)
            self._doubted = {}
        for order in self._orders if self._doubted else self._orders[:1]:
            self._doubted.get(order, self._agreed).append(readings[order])

    def _of_numbers(self, lines: Lines, numbers: np.ndarray) -> np.ndarray:
        lines.refuse(~np.isfinite(numbers), f"the time is missing. {_REMEDY}")
        if self._unit:
            return numbers / self._unit
        if self._source.options.time_format == DAY_NUMBERS:
            problem = f"the time is no day that the `time_format` {DAY_NUMBERS} could mean."
            lines.refuse(np.abs(numbers) >= 10 * _DAY_OF_2100, f"{problem} {_REMEDY}")
            return np.round((numbers - _DAY_OF_1970) * 86_400, 3)
        self._least, self._most = min(self._least, numbers.min()), max(self._most, numbers.max())
        if not (self._pattern or len(self._agreed) or self._doubted):
            self._pattern = digits_pattern(numbers)
            self._orders = [(self._pattern,)] if self._pattern else self._orders
        if re.fullmatch("(%[a-zA-Z])+", self._pattern):
            times = digits_as_dates(numbers, self._pattern)
            lines.refuse(np.isnan(times), f"{self._no_date} For plain numbers, that format is `s`.")
            return times
        if np.abs(numbers).max() <= _YEAR_2100:
            return numbers
        units = units_of(numbers)
        times = numbers / TICKS[units]
        # Numbers of one unit that lie on both sides of a bound would lose their order.
        self._finest = max(self._finest, int(units.max()))
        for unit in np.unique(units[too_late := np.abs(times) > _YEAR_2100]).tolist():
            self._too_late.setdefault(unit, lines.select(too_late & (units == unit)))
        if (coarsest := min(self._too_late, default=self._finest)) < self._finest:
            raise self._too_late[coarsest].error(
                0,
                "the times are so far apart that their size does not show their unit. If they have "
                f"one unit, set the `time_format` option to `{list(TIME_UNITS)[self._finest]}`.",
            )
        return times


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _seconds(stamps: pa.Array) -> np.ndarray:
    return _floats(stamps.cast(pa.int64())) / TIME_UNITS[stamps.type.unit]


def _with_zones(dates: pa.Array) -> pa.Array:
    """Arrow takes dates with a zone or without, but not both, and nanoseconds only near today."""
    for pattern, replacement in (
        (f"^{_ISO_DAY}$", r"\0T00"),
        (" ?UTC$", "Z"),
        (rf"^{_ISO_DAY}{_ISO_CLOCK}$", r"\0Z"),
        (r"(\.\d{6})\d+", r"\1"),
    ):
        dates = pc.replace_substring_regex(dates, pattern, replacement)
    return dates


def _iso_dates(dates: pa.Array, lines: Lines) -> np.ndarray:
    dates = _with_zones(dates)
    try:
        return _seconds(dates.cast(pa.timestamp("us", "UTC")))
    except pa.ArrowInvalid as error:
        raise lines.error(_first_impossible(dates), f"there is no such date. {_REMEDY}") from error


def _first_impossible(dates: pa.Array) -> int:
    for row, date in enumerate(dates):
        try:
            date.cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:
            return row
    return 0
