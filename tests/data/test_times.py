"""A time is an instant, in files, frames and arrays; and rounds have an order."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import calipers as cp

HOURS = pd.date_range("2024-10-10", periods=720, freq="h", tz="Europe/Berlin")


def series(times, rng=None):
    errors = np.random.default_rng(0).normal(size=len(times))
    return pd.DataFrame({"ds": times, "y": np.arange(len(times)) % 7, "y_pred": errors})


def steps(scores):
    return int(scores.settings["covers"].split("(")[1].split()[0])


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "polars", "arrow", "batch", "array"])
def test_local_hours_are_the_instants_that_they_are_in_utc(form, tmp_path):
    """These span the end of summer time, when an hour comes twice."""
    frame, path = series(HOURS), tmp_path / f"a.{form}"
    expected = cp.score(cp.read(series(HOURS.tz_convert("UTC")), time="ds", id="ds"), metrics="mae")
    if form == "array":
        found = cp.score(frame.y, frame.y_pred, time=frame.ds, id=frame.ds, metrics="mae")
    else:
        makers = {"polars": pl.from_pandas, "arrow": pa.table, "batch": pa.record_batch}
        if form in ("csv", "parquet"):
            getattr(frame, f"to_{form}")(path)
        source = path if path.exists() else makers.get(form, pd.DataFrame)(frame)
        found = cp.score(cp.read(source, time="ds", id="ds"), metrics="mae")
    assert steps(found) == 720
    assert (found["mae"].low, found["mae"].high) == pytest.approx(
        (expected["mae"].low, expected["mae"].high)
    )


@pytest.mark.parametrize("times", [HOURS, HOURS[HOURS.hour == 0]], ids=["hours", "midnights"])
def test_local_forecasts_meet_a_truth_in_utc(scored, refused, times):
    frame = series(times).assign(y_pred=lambda own: own.y + 1)
    frame[["ds", "y_pred"]].to_csv("a.csv", index=False)
    truth = frame.assign(ds=times.tz_convert("UTC"))[["ds", "y"]]
    truth[::-1].to_csv("truth.csv", index=False)
    found = scored("a.csv", "--truth", "truth.csv", "--id", "ds")
    assert (found["n"], found["rmse"]) == (len(times), 1)
    if len(times) == 720:
        truth.assign(ds=truth.ds.dt.tz_localize(None)).to_csv("truth.csv", index=False)
        message = refused("score", "a.csv", "--truth", "truth.csv", "--id", "ds", "--drop-missing")
        assert 'a.csv, line 2, column "ds" has a time zone, and truth.csv' in message


def test_zoned_nanoseconds_do_not_follow_the_machines_zone(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    for unit in ("ns", "us"):
        series(HOURS[:2].as_unit(unit)).to_parquet(tmp_path / f"{unit}.parquet")
    code = "import calipers as cp\nfor x in 'ns', 'us':\n"
    code += "  print(cp.read(x + '.parquet', by='ds').roles['by'].names)"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert found == "['2024-10-10 00:00:00+02:00', '2024-10-10 01:00:00+02:00']\n" * 2


TIMES = {
    "nanoseconds": 1700000000000000000 + np.arange(60),
    "datetime64": (1700000000000000000 + np.arange(60)).astype("datetime64[ns]"),
    "polars": pl.Series(1700000000000000000 + np.arange(60)).cast(pl.Datetime("ns", "Asia/Tokyo")),
    "timedelta": pd.Series(pd.to_timedelta(np.arange(-9, 51), "h")),
    "timedelta64": np.arange(60).astype("timedelta64[m]"),
    "duration": pl.Series(np.arange(60) * 10**10).cast(pl.Duration("us")),
    "weeks": pd.Series(pd.period_range("2024-01-01", periods=60, freq="W")),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_any_kind_of_time_is_its_order(times, rng):
    errors = rng.normal(size=60).cumsum()
    found, expected = (
        cp.score(np.zeros(60), errors, time=x, metrics="mae") for x in (times, range(60))
    )
    assert (steps(found), found.rows) == (60, expected.rows)


def test_a_day_or_an_instant_finds_its_group_also_in_a_stream():
    days = pd.Series(HOURS[HOURS.hour == 0][:2].repeat(3))
    y, mean = np.zeros(6), np.arange(6.0)
    stream = cp.Accumulator("mae").update(y, mean, by=days)
    for scores in (cp.score(y, mean, by=days, metrics="mae"), stream.result()):
        assert scores.get("mae", group=days[5]) == scores.get("mae", group="2024-10-11")
        assert scores.get("mae", group=days[5]).group == "2024-10-11"
    stream.update(y, mean, by=days.dt.tz_convert("UTC"))
    assert [row.n for row in stream.result() if row.group] == [6, 6]


MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"]
ROUNDS = {
    "a stem": (["round1", "round2", "round10"], True),
    "numbers": (["-1", "0.5", "2"], True),
    "plain dates": (["30/01/2024", "02/02/2024", "01/03/2024"], True),
    "a start": (["start", "round1", "round2"], False),
    "months": (MONTHS, True),
    "day first": (["05/01/2024", "02/02/2024", "01/03/2024"], False),
    "versions": (["1.1", "1.2", "1.10"], False),
}


def log(rounds):
    """The late strategy ends best, and only in the last round."""
    rows = [
        (name, seed, own, seed / 100 + (1 if name == "early" else 2 * (own == rounds[-1])))
        for name in ("early", "late")
        for seed in range(3)
        for own in rounds
    ]
    return pd.DataFrame(rows, columns=["strategy", "seed", "round", "best"])


def follow(frame):
    flags = {"model_column": "strategy", "run": "seed", "round": "round"}
    return cp.campaign(cp.read(frame, value="best", better="higher", **flags))


@pytest.mark.parametrize(("rounds", "is_plain"), ROUNDS.values(), ids=ROUNDS)
def test_rounds_keep_their_order(rounds, is_plain):
    result = follow(log(rounds))
    assert [str(x.round) for x in result if x.model == "late"] == rounds
    assert result.pair("best", "late", "early").difference == pytest.approx(1)
    assert (f'"{rounds[0]}", "{rounds[1]}"' in " ".join(result.notes)) != is_plain
    shuffled = log(rounds).sample(frac=1, random_state=0)
    if is_plain:
        assert follow(shuffled).settings["rounds"] == result.settings["rounds"]
    else:
        with pytest.raises(cp.InputError, match="order of the rounds is not plain"):
            follow(shuffled)


@pytest.mark.parametrize("library", [pd.DataFrame, pa.table, pl.from_pandas])
def test_an_ordered_category_orders_the_rounds(library):
    frame = log(MONTHS).sample(frac=1, random_state=0)
    frame = library(frame.assign(round=pd.Categorical(frame["round"], MONTHS, ordered=True)))
    if isinstance(frame, pl.DataFrame):
        frame = frame.with_columns(pl.col("round").cast(pl.String).cast(pl.Enum(MONTHS)))
    assert follow(frame).settings["rounds"] == MONTHS


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["y>=5"], 205),
        (["y>2", "y<5"], 206),
        ("ds<2024-10-11", 24),
        ("ds<=2024-10-10T03:00Z", 6),
        ("ds=2024-10-10T03:00Z", 1),
        ("y_pred<-1e9", None),
        ("ds>3", None),
        ("y>2024-01-01", None),
    ],
)
def test_where_compares_numbers_and_dates(where, kept):
    if kept is None:
        with pytest.raises(cp.InputError, match="--where"):
            cp.read(series(HOURS), where=where)
    else:
        assert len(cp.read(series(HOURS), where=where)) == kept
