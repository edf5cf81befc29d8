"""When a user met an item: numbers as they stand, and dates as seconds since 1970."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.lines import Lines, matches

_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[ T]\d\d(?::\d\d(?::\d\d(?:\.\d{1,9})?)?)?"
_ZONE = r"(?:Z| ?UTC|[-+]\d\d(?::?\d\d)?)"
_NUMBER = r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d\d?)?"
TIME = rf"{_NUMBER}|{_DATE}(?:{_CLOCK}{_ZONE}?)?"

_REMEDY = "Correct it, or set the `time` option to another column or to `none`."


def parse_times(column: pa.Array, lines: Lines) -> np.ndarray:
    """float64. A date without a time zone is in UTC."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(column.type):
        times = _seconds(column)
    elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        times = _floats(column)
    else:
        times = _from_text(column.cast(pa.string()).fill_null(""), lines)
    lines.refuse(~np.isfinite(times), f"the time is missing. {_REMEDY}")
    return times


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _seconds(stamps: pa.Array) -> np.ndarray:
    ticks = np.timedelta64(1, "s") / np.timedelta64(1, stamps.type.unit)
    return _floats(stamps.cast(pa.int64())) / ticks


def _from_text(text: pa.Array, lines: Lines) -> np.ndarray:
    if pc.all(pc.ascii_is_decimal(text)).as_py():  # the usual case, and far quicker
        return _floats(text)
    problem = (
        f"the time is no number, and no date such as 2024-01-31 or 2024-01-31 23:59. {_REMEDY}"
    )
    lines.refuse(~matches(text, f"^(?:{TIME})$"), problem)
    is_date = matches(text, f"^{_DATE}")
    times = np.empty(len(text))
    times[~is_date] = _floats(text.filter(~is_date))
    dates = text.filter(is_date)
    # Arrow takes dates with a zone or without, but not both, and nanoseconds only near our time.
    for pattern, replacement in (
        (f"^{_DATE}$", r"\0T00"),
        (" ?UTC$", "Z"),
        (rf"^{_DATE}{_CLOCK}$", r"\0Z"),
        (r"(\.\d{6})\d+", r"\1"),
    ):
        dates = pc.replace_substring_regex(dates, pattern, replacement)
    try:
        times[is_date] = _seconds(dates.cast(pa.timestamp("us", "UTC")))
    except pa.ArrowInvalid as error:
        row = _first_impossible(dates)
        raise lines.select(is_date).error(row, f"there is no such date. {_REMEDY}") from error
    return times


def _first_impossible(dates: pa.Array) -> int:
    for row, date in enumerate(dates):
        try:
            date.cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:
            return row
    return 0
