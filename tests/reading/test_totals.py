"""A row that sums up the others is refused, in memory and in a stream."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("stream", [[], ["--stream"]])
@pytest.mark.parametrize("kind", ["sum", "mean"])
@pytest.mark.parametrize("name", ["Total", "", "Yhteensä", None])
@pytest.mark.parametrize("file", ["a.csv", "a.parquet"])
def test_a_closing_total_is_refused(refused, rng, file, name, kind, stream):
    y = rng.normal(5, 1, 60)
    frame = pd.DataFrame({"y": y, "y_pred": y + rng.normal(size=60)})
    frame.loc[60] = frame.agg(kind)
    frame = frame.round(3)
    if name is not None:
        frame.insert(0, "name", [*(f"m{at}" for at in range(60)), name])
    getattr(frame, "to_csv" if file == "a.csv" else "to_parquet")(file, index=False)
    assert "Delete the row" in refused("score", file, *stream)


def test_a_total_is_seen_across_batches(refused, rng, monkeypatch):
    monkeypatch.setattr("calipers.reading.streaming._CELLS_AT_ONCE", 1)
    values = rng.normal(5, 1, (2048, 2))
    pd.DataFrame(np.vstack([values, values.sum(0)]), columns=["y", "y_pred"]).to_parquet(
        "a.parquet"
    )
    assert "row 2049: these numbers are the total" in refused("score", "a.parquet", "--stream")


@pytest.mark.parametrize("rows", ["b,0,1 / a,0,0 / d,1,0 / c,1,1", "a,1,1 / b,1,1 / c,2,2 / d,4,4"])
def test_small_whole_numbers_add_up_by_chance(cli, write, rows):
    result = cli("score", write(f"name,y,y_pred / {rows}"))
    assert (result.code, "total" in result.err) == (0, False)


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_a_filter_hides_no_total(refused, scored, rng, stream):
    frame = pd.DataFrame(rng.normal(5, 1, (50, 2)), columns=["y", "y_pred"])
    frame.loc["Total"] = frame.sum()
    frame.to_csv("a.csv", index_label="id")
    assert "Delete the row" in refused("score", "a.csv", "--where", "y>4", *stream)
    assert scored("a.csv", "--where", "id!=Total", *stream)["n"] == 50


@pytest.mark.parametrize("rows", [["0,0"] * 9, [f"{at % 7 - 3},0" for at in range(-3, 47)]])
def test_zeros_are_no_total(cli, write, rows):
    assert cli("score", write("y,y_pred,other / " + " / ".join(f"{x},1" for x in rows))).code == 0
