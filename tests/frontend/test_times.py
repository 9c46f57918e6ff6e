from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import arrowtensor as at

NOON = datetime(2024, 5, 17, 12)
PLUS_TWO = timezone(timedelta(hours=2))


@pytest.mark.parametrize(
    "value", [NOON.date(), NOON, NOON.replace(tzinfo=UTC), NOON.replace(tzinfo=PLUS_TWO)]
)
def test_round_trips(value, tensor):
    x = tensor([[value, pd.NaT]])
    assert x.tolist() == [[value, None]]
    assert x[0, 0].item().isoformat() == value.isoformat()
    assert at.from_arrow(x[:, 0].to_arrow()).dtype == x.dtype
    assert at.frombuffer(x.buffer, str(x.dtype), (1, 2)).tolist() == [[value, None]]
    assert (x == value).tolist() == (x == value.isoformat()).tolist() == [[True, False]]
    assert (x != np.datetime64("NaT", "D")).tolist() == [[True, True]]
    x[0, 0], x[0, 1] = np.datetime64("NaT", "D"), value.isoformat()
    assert x.tolist() == [[None, value]]


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
@pytest.mark.parametrize(
    "bound",
    ["2024", "2024-05", "2024-05-17 12:00", NOON, NOON.date(), np.datetime64("2024-05-17T12")],
)
def test_comparisons(unit, bound, tensor):
    x = tensor(np.array(["2023-01-01", "2025-01-01", "NaT"], f"M8[{unit}]"))
    assert (x < bound).tolist() == (bound > x).tolist() == [True, False, False]
    assert (x < date(9999, 1, 1)).tolist() == (x > ["1000-01-01"]).tolist() == [True, True, False]


def test_zones_compare_as_instants(tensor):
    x = tensor(pa.array([NOON], pa.timestamp("ns", "Europe/Paris")))
    assert (x == "2024-05-17T07:00-05:00").tolist() == [True]
    assert (x < "2024-05-17T12:00:00.000000001Z").tolist() == [True]
    assert "12:00:00.000000000Z" in repr(x.collect())


@pytest.mark.parametrize("naive", [NOON, NOON.date(), "2024-05-17", np.datetime64("2024")])
def test_naive_against_zoned_raises(naive, tensor):
    x = tensor([NOON.replace(tzinfo=UTC)])
    with pytest.raises(at.DTypeError, match="zone"):
        x.__lt__(naive)
    with pytest.raises(at.DTypeError, match="zone"):
        x[0] = naive
    with pytest.raises(at.DTypeError, match="zone"):
        at.asarray([naive, NOON.replace(tzinfo=UTC)], dtype=x.dtype)


@pytest.mark.parametrize("text", ["", "now", "20240517", "2024-13-01", "17/05/2024"])
def test_text_that_is_no_iso_date(text, tensor):
    with pytest.raises(ValueError, match="ISO"):
        tensor([NOON]).__lt__(text)


def test_nanoseconds():
    stamp = pd.Timestamp("2024-05-17 12:00:00.000000001", tz="UTC")
    assert at.asarray([stamp]).tolist() == [stamp]
    with pytest.raises(OverflowError, match="coarser"):
        at.asarray("9999-01-01", dtype="M8[ns]")


def test_a_far_date_does_not_wrap_around_beside_nanoseconds(tensor):
    far = tensor(np.array(["9999-12-31", "1000-01-01", "NaT"], "M8[D]"))
    now = np.datetime64("2024-05-17", "ns")
    assert (far > now).tolist() == (tensor(now) < far).tolist() == [True, False, False]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "+25:00", "../x", 5])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(at.DTypeError, match="time zone"):
        at.timestamp("us", zone)


def test_arrow_times_in_an_unknown_zone_still_sort():
    x = at.from_arrow(pa.array([2, 1], pa.timestamp("ms", "Mars/Olympus")))
    assert at.argsort(x).tolist() == [1, 0]
    with pytest.raises(at.DTypeError, match="Mars/Olympus"):
        x.tolist()
