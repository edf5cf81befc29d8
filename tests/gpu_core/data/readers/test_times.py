"""Dates as people write them, and numbers of any unit."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gpu_core.data.seconds import stored_in_seconds

DAY = datetime(2024, 7, 21, tzinfo=UTC).timestamp()
EVENING = DAY + 17 * 3600 + 5 * 60


def events(*times):
    return "user\titem\ttime\n" + "".join(f"ann\ti{n}\t{it}\n" for n, it in enumerate(times))


def in_file_order(dataset):
    return dataset.events.times[dataset.events.items.argsort()].tolist()


@pytest.fixture
def times_of(read):
    def times_of(*times, **options):
        return in_file_order(read(events(*times), "interactions", time="time", **options).dataset)

    return times_of


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("21-07-2024", DAY),
        ("21.7.2024", DAY),
        ("2024/07/21", DAY),
        ("7/21/24", DAY),
        ("21-Jul-24", DAY),
        ("July 21, 2024", DAY),
        ("07 21, 2024", DAY),
        ("20240721", DAY),
        ("20240721170500", EVENING),
        ("7/21/2024 5:05 pm", EVENING),
        ("7/21/2024 12:05 AM", DAY + 300),
        ("7/21/2024 12:05:01 PM", DAY + 12 * 3600 + 301),
        ("2024-07-21T17:05:00.250000001 UTC", EVENING + 0.25),
        ("21/07/2024 17:05:00.25", EVENING + 0.25),
        ("2024-07-21 18:05:00 +0100", EVENING),
        ("21/Jul/2024:10:05:00 -0700", EVENING),
        ("Sun Jul 21 17:05:00 +0000 2024", EVENING),
        ("Sun, 21 Jul 2024 17:05:00 GMT", EVENING),
    ],
)
def test_ways_to_write_a_date(times_of, text, seconds):
    assert times_of(text) == [seconds]


@pytest.mark.parametrize("clock", ["24:00", "17:60", "17:05:60", "0:05 AM", "13:05 PM"])
def test_a_clock_that_cannot_be_is_refused(refusal, clock):
    cells = "21/07/2024 17:05", f"21/07/2024 {clock}"
    assert "line 3" in refusal(events(*cells), "interactions", time="time")


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_late_row_settles_the_order_of_all_rows(read, small_blocks, pattern):
    days = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=6 * n) for n in range(60)]
    text = events(*(day.strftime(f"{pattern} %H:%M") for day in days))
    result = read(text, "interactions", time="time")
    assert in_file_order(result.dataset) == [day.timestamp() for day in days]
    assert (result.read_as["time_format"], result.read_as["time_unit"]) == (pattern, "s")


def test_a_doubtful_order_is_asked_about_and_each_answer_works(times_of, refusal):
    cells = "01/01/2024 8:00", "07/08/2024 8:00"
    message = refusal(events(*cells), "interactions", time="time")
    assert "line 3" in message and "`time_format`" in message
    months = [
        datetime.fromtimestamp(times_of(*cells, time_format=pattern)[1], UTC).month
        for pattern in re.findall("`(%[^`]+)`", message)
    ]
    assert months == [8, 7]


def test_all_doubts_are_in_one_refusal(refusal):
    message = refusal(events(*["07/08/2024"] * 3).replace("ann", "NULL"), "interactions")
    assert "`missing`" in message and "`time_format`" in message


@pytest.mark.parametrize("second", ["07/21/2024", "30/02/2024", "21/07/2024 25:00", "soon"])
def test_a_date_that_does_not_fit_the_others_is_refused(refusal, second):
    message = refusal(events("21/07/2024", second, "22/07/2024"), "interactions", time="time")
    assert "line 3" in message and "`time_format`" in message


def test_a_pattern_of_the_users_own(times_of):
    assert times_of("21.07.2024 17h05", time_format="%d.%m.%Y %Hh%M") == [EVENING]
    assert times_of("1082024", time_format="%d%m%Y") == [DAY + 11 * 86400]
    cells = "21/07/2024", "21.07.24", "2024-07-21", int(DAY)
    assert times_of(*cells, time_format="%d/%m/%Y") == [DAY] * 4


def test_numbers_of_any_unit_are_seconds(times_of):
    numbers = [int(DAY) * 1000**power for power in range(4)]
    assert times_of(*numbers, "2024-07-21") == [DAY] * 5
    assert times_of(1, 2, 3) == [1, 2, 3]
    assert times_of(1500, time_format="ms") == [1.5]


def test_numbers_that_would_lose_their_order_are_asked_about(times_of, refusal):
    numbers = 9 * 10**10, 2 * 10**11
    assert "`ms`" in refusal(events(*numbers), "interactions", time="time")
    assert times_of(*numbers, time_format="ms") == [9e7, 2e8]


@pytest.mark.parametrize("noon", ["45494.5", "45494,5"])
def test_a_spreadsheets_day_numbers_are_asked_about(times_of, refusal, noon):
    answers = re.findall(r"`time_format=(\w+)`", refusal(events(45494, noon), "interactions"))
    found = [times_of(45494, noon, time_format=answer) for answer in answers]
    assert found == [[DAY, DAY + 43200], [45494, 45494.5]]
    assert times_of(1, 45494) == [1, 45494]
    assert "`time_format" in refusal("ann,mug,45494\n", "interactions")
    assert "line 2" in refusal(events(int(DAY)), "interactions", time_format="spreadsheet")


@pytest.mark.parametrize("stored", [DAY, DAY * 1e3, DAY * 1e9, 20240721])
def test_times_that_were_stored_as_they_stood(stored):
    assert stored_in_seconds(np.array([stored], np.float64))[:].tolist() == [DAY]
