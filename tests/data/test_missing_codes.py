"""A code such as -9999 is no measurement."""

import numpy as np
import pandas as pd
import pytest

import calipers as cp


@pytest.fixture
def frame(rng):
    y = rng.normal(5, 1, 100)
    return pd.DataFrame({"y": y, "y_pred": y + 1, "id": range(100)})


@pytest.mark.parametrize("code", [-9999, -999, 9.97e36, 9.96921e36, 1e20, -999.25, 99999])
@pytest.mark.parametrize("column", ["y", "y_pred"])
def test_a_code_is_refused_with_the_flag_that_reads_it(scored, refused, frame, column, code):
    frame.loc[::25, column] = code
    frame.astype("float32").to_parquet("a.parquet")
    frame.to_csv("a.csv", index=False)
    for file in ("a.csv", "a.parquet"):
        spelled = refused("score", file).split("--missing ")[1].split(". ")[0]
        assert float(spelled) == pytest.approx(code)
        found = scored(file, "--missing", spelled, "--drop-missing")
        assert (found["n"], found["mae"]) == (96, pytest.approx(1))
    assert scored("a.csv", "--missing", "none")["n"] == 100


def test_a_code_is_seen_among_large_values_and_within_a_task(frame):
    prices = frame.assign(y=np.linspace(0, 1e5, 100), y_pred=5e4)
    prices.loc[7, "y"] = -999
    with pytest.raises(cp.InputError, match="--missing -999"):
        cp.read(prices)
    frame.loc[3, "y"] = 999
    both = pd.concat([frame.assign(task="small"), prices[8:].assign(task="large")])
    with pytest.raises(cp.InputError, match="--missing 999"):
        cp.read(both, task="task")


def test_a_declared_text_is_empty_everywhere_and_a_count_only_among_numbers(scored, refused, write):
    write("id,site,y,y_pred / 0,a,1,2 / 1,PENDING,2,3 / 2,a,pending,9 / 3,a,0,9 / 4,-1,5,9")
    assert "--missing pending" in refused("score", "a.csv")
    flags = ["--id", "id", "--by", "site", "--drop-missing"]
    flags += ["--missing=PENDING", "--missing=0", "--missing=-1"]
    assert scored("a.csv", *flags)["n"] == 1


def test_a_limit_is_no_code(scored, write):
    write("y,y_pred / 1,2 / 2,2 / >9999,3")
    assert scored("a.csv", "--censored", "drop")["n"] == 2


def test_a_declared_code_passes_no_comparison(scored, write):
    write("age,y,y_pred / 20,1,1 / 25,2,2 / -9999,5,9 / 60,2,2")
    assert scored("a.csv", "--where", "age<30", "--missing", "-9999")["mae"] == 0


def test_a_code_is_seen_in_a_spread_and_in_a_table_of_scores(frame):
    spread = np.where(frame.id % 25, 0.3, 9999)
    with pytest.raises(cp.InputError, match="--missing 9999"):
        cp.read(frame.assign(y_std=spread))
    with pytest.raises(cp.InputError, match="usual code"):
        cp.score(frame.y, cp.Normal(frame.y_pred, std=spread))
    scores = pd.DataFrame({"task": [*"abcabc"], "model": [*"xxxyyy"], "v": [1, 2, -9999, 1, 2, 3]})
    with pytest.raises(cp.InputError, match="--missing -9999"):
        cp.read(scores, task="task", model_column="model", value="v", better="higher")
