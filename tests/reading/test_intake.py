"""Every way in gives one dataset, and sound files are read in silence."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calipers as cp

KEYS = ["mae", "rmse", "coverage"]
CAUSES = "the value is missing|usual code|is negative|is infinite"
FAULTS = {
    "none": None,
    "no target": ("y", np.nan),
    "no prediction": ("y_pred", np.nan),
    "no group": ("site", None),
    "no weight": ("w", np.nan),
    "weight 0": ("w", 0),
    "a code": ("y", -9999),
    "a negative spread": ("y_std", -1),
    "infinity": ("y_pred", np.inf),
}


def outcome(call):
    """The values and the count of rows; or the kind of refusal and its count."""
    try:
        rows = call()
    except cp.InputError as error:
        return re.search(CAUSES, str(error))[0], re.search(r"(\d+) such row", str(error))[1]
    return [(x["scope"], x["metric"], x["n"], round(x["value"], 9)) for x in rows]


@pytest.mark.parametrize("drops", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_file_a_frame_arrays_and_a_stream_agree(cli, fault, drops):
    rng = np.random.default_rng([list(FAULTS).index(fault), drops])
    size = rng.integers(40, 200)
    y = rng.normal(5, 1, size)
    frame = pd.DataFrame({"y": y, "y_pred": y + rng.normal(size=size), "y_std": 1.0})
    frame = frame.assign(site=rng.choice(["a", "b"], size), w=rng.uniform(1, 2, size))
    if FAULTS[fault]:
        frame.loc[rng.choice(size, 3, replace=False), FAULTS[fault][0]] = FAULTS[fault][1]
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    options, policy = {"metrics": KEYS, "n_resamples": 0}, "omit" if drops else "raise"

    def read(source):
        data = cp.read(source, by="site", weight="w", drop_missing=drops)
        return cp.score(data, **options).to_dict()["rows"]

    def arrays(score):
        normal = cp.Normal(frame.y_pred, std=frame.y_std)
        return score(frame.y, normal, by=frame.site, sample_weight=frame.w)

    def streamed(file):
        flags = f"--stream --by site --weight w --metrics {','.join(KEYS)} --format json".split()
        result = cli("score", file, *flags, *["--drop-missing"] * drops)
        if result.code:
            raise cp.InputError(result.err)
        return json.loads(result.out)["rows"]

    def scored(*arguments, **roles):
        return cp.score(*arguments, **roles, **options, nan_policy=policy)

    stream = cp.Accumulator(KEYS, nan_policy=policy)
    expected = outcome(lambda: read("a.csv"))
    if isinstance(expected, list):
        assert expected[0][2] == size - 3 * (fault != "none")
    assert outcome(lambda: read("a.parquet")) == expected
    assert outcome(lambda: read(frame)) == expected
    assert outcome(lambda: arrays(scored).to_dict()["rows"]) == expected
    assert outcome(lambda: arrays(stream.update).result().to_dict()["rows"]) == expected
    assert outcome(lambda: streamed("a.csv")) == expected
    assert outcome(lambda: streamed("a.parquet")) == expected


def suspicious(rng):
    """A sound table, with something in it that resembles a fault."""
    size, digits = rng.integers(5, 120), rng.integers(0, 5)
    centre, spread = 10 ** rng.uniform(-1, 3) * rng.integers(0, 2), 10 ** rng.uniform(0, 2)
    y, extra = rng.normal(centre, spread, size), {}
    match rng.integers(9):
        case 0:
            y = rng.normal(-1000, 10 ** rng.uniform(0, 2.5), size)
            y[rng.integers(size)] = -999
        case 1:
            y = np.abs(y)
            y[rng.integers(size, size=3)] = 0
        case 2:
            y[-1] = np.abs(y).max() * rng.uniform(2, 50)
        case 3:
            extra["split"] = rng.choice(["train", "test"])
        case 4:
            extra["split"] = rng.choice(["random", "scaffold"], size)
        case 5:
            extra["set"] = rng.choice(["plate 1", "plate 2", "plate 3"], size)
        case 6:
            y = rng.uniform(0, 12_000, size)
            y[rng.integers(size)] = 9999
        case 7:
            y, digits, spread = rng.integers(0, 3, size) * 1.0, 0, 2
            extra["note"] = [*["ok"] * (size - 2), "", "all"]
        case 8:
            extra["type"] = rng.choice(["train", "bus", "car"], size)
            extra["test"] = rng.integers(0, 2, size)
    mean = y + rng.normal(0, spread / 3, size)
    names = {"name": [f"m{at}" for at in range(size)]} if rng.random() < 0.5 else {}
    return pd.DataFrame({**names, "y": y.round(digits), "y_pred": mean.round(digits), **extra})


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_sound_files_that_look_suspicious_are_read_in_silence(cli, count):
    for seed in range(count):
        (frame := suspicious(np.random.default_rng(seed))).to_csv("a.csv", index=False)
        with warnings.catch_warnings(action="error"):
            assert len(cp.read("a.csv")) == len(frame), seed


def test_a_dataset_can_be_asked_later_to_drop_its_gaps():
    frame = pd.DataFrame({"y": [1, 2, 3], "a": [1, None, 4], "b": [2, 2, 2]})
    data = cp.read(frame, mean=["a", "b"])
    with pytest.raises(cp.InputError, match="the value is missing"):
        cp.score(data)
    assert {row.n for row in cp.score(data, nan_policy="omit")} == {2}


@pytest.mark.parametrize("condition", ["y!=PENDING", "site!=lost"])
def test_the_truths_column_is_the_one_that_counts(cli, scored, write, condition):
    write("id,y,site,y_pred / a,1,x,1 / b,2,x,2 / c,PENDING,lost,9")
    write("id,y,site / a,1,x / b,2,x / c,3,x / d,PENDING,lost", "t.csv")
    flags = ["--truth", "t.csv", "--id", "id", "--by", "site", "--where", condition]
    assert scored("a.csv", *flags)["mae"] == 2
    assert "warning" not in cli("score", "a.csv", *flags).err


@pytest.mark.parametrize("column", ["logD", "LOGD"])
def test_predictions_may_bear_the_name_of_the_truths_column(scored, write, column):
    write(f"id,{column} / a,2 / b,2")
    write("id,logD / a,1 / b,2", "t.csv")
    assert scored("a.csv", "--truth", "t.csv", "--id", "id", "--target", "logD")["mae"] == 0.5


@pytest.mark.parametrize("error", ["#N/A", "#SPILL!", "#CALC!"])
def test_a_formula_without_a_result_is_a_missing_value(scored, refused, write, error):
    write(f"y,y_pred / 1,1.5 / {error},2 / 3,2.5")
    assert 'line 3, column "y": the value is missing' in refused("score", "a.csv")
    assert scored("a.csv", "--drop-missing")["n"] == 2


@pytest.mark.parametrize("error", ["#WERT!", "#¡VALOR!", "#NV", "#####", "#BUSY!"])
def test_no_error_of_a_spreadsheet_is_a_comment(refused, write, error):
    assert "line 3" in refused("score", write(f"y,y_pred / 1,1.5 / {error},2 / 3,2.5"))


@pytest.mark.parametrize("title", ["name", "SMILES"])
def test_rows_are_not_matched_by_position_against_their_names(cli, refused, write, title):
    write(f"{title},y,y_pred / b,0,1 / a,0,0 / d,1,0 / c,1,1")
    write(f"{title.upper()},y,y_pred / a,0,0 / b,0,1 / c,1,1 / d,1,0", "b.csv")
    assert f"Match them with --id {title}" in refused("compare", "a.csv", "b.csv")
    assert cli("compare", "a.csv", "b.csv", "--id", title).code == 0


def test_each_models_own_ranks_name_no_rows(cli, write):
    write("rank,y,y_pred / 1,0,1 / 2,0,0 / 3,1,0 / 4,1,2")
    write("rank,y,y_pred / 2,0,0 / 1,0,1 / 4,1,1 / 3,1,0", "b.csv")
    assert cli("compare", "a.csv", "b.csv").code == 0


@pytest.mark.parametrize("cell", ["[1.0, 3.0]", "[1. 3.]"])
def test_a_list_in_a_cell_is_an_ensemble(scored, refused, write, cell):
    write(f'y,p / 2,"{cell}" / 4,"{cell}"')
    pd.DataFrame({"y": [2, 4], "p": [[1, 3]] * 2, "q": [[0]] * 2}).to_parquet("a.parquet")
    expected = cp.metrics.crps([2, 4], cp.Ensemble([[1, 3]] * 2))
    assert scored("a.csv", "--members", "p")["crps"] == expected
    assert scored("a.parquet", "--members", "p")["crps"] == expected
    assert scored("a.csv", "--members", "p", "--stream")["crps"] == expected
    write(f'y,p / 2,"{cell}" / 4,"[1, x]"')
    assert 'line 3, column "p"' in refused("score", "a.csv", "--members", "p")


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_folders_are_decoded_as_hive_writes_them(cli, refused, write, stream):
    for folder in ("a%2Fb", "c%20d", "__HIVE_DEFAULT_PARTITION__"):
        write("y,y_pred / 1,2 / 3,3", f"d/site={folder}/part.csv")
    command = ["score", "d" if stream else "d/site={site}/part.csv", "--by", "site", *stream]
    assert "the value is missing" in refused(*command)
    rows = json.loads(cli(*command, "--drop-missing", "--format", "json").out)["rows"]
    assert {row["group"] for row in rows} == {None, "a/b", "c d"}


def test_a_stream_whose_spreads_are_all_zero_has_no_error_bars(scored, write):
    write("y,y_pred,y_var / 1,2,0 / 3,3,0 / 4,6,0")
    streamed = scored("a.csv", "--stream")
    assert streamed.keys() <= scored("a.csv").keys()
    assert streamed["mae"] == 1
    asked = ["--metrics", "coverage"]
    assert scored("a.csv", "--stream", *asked) == scored("a.csv", *asked)


def test_durations_are_in_seconds_however_they_are_stored(scored):
    spans = pd.to_timedelta([1, 2, 3], "s")
    frame = pd.DataFrame({"y": spans.as_unit("ms"), "y_pred": spans.as_unit("s")})
    frame.to_parquet("a.parquet")
    assert scored("a.parquet")["mae"] == scored("a.parquet", "--stream")["mae"] == 0
    assert cp.read(frame).targets.tolist() == [1, 2, 3]
    assert cp.metrics.mae(frame.y, frame.y_pred) == 0


@pytest.mark.parametrize("kind", ["durations", "periods"])
def test_durations_and_periods_are_times(scored, kind):
    if kind == "periods":
        ours, theirs = (
            pd.period_range("2024-01", periods=3, freq="M"),
            ["2024-01", "2024-02", "2024-03"],
        )
    else:
        ours = pd.to_timedelta([1, 2, 3], "s").as_unit("ms")
        theirs = ours.as_unit("s")
    pd.DataFrame({"t": ours, "y_pred": [1, 2, 4]}).to_parquet("a.parquet")
    pd.DataFrame({"t": theirs, "y": [1, 2, 1]})[::-1].to_parquet("t.parquet")
    assert scored("a.parquet", "--truth", "t.parquet", "--time", "t")["mae"] == 1


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_a_column_of_another_type_is_read_or_named(scored, refused, stream):
    frame = pd.DataFrame({"y": [True, False], "y_pred": [0.5, 0.5], "s": [{"a": 1}] * 2})
    frame.assign(l=[["a"], ["b"]], flag=[True, None]).to_parquet("a.parquet")
    assert scored("a.parquet", *stream)["mae"] == 0.5
    assert scored("a.parquet", "--by", "y", *stream)["mae"] == 0.5
    assert 'column "s"' in refused("score", "a.parquet", "--mean", "s", *stream)
    assert "list" in refused("score", "a.parquet", "--members", "l", *stream)
    with pytest.raises(cp.InputError, match='column "s"'):
        cp.read(frame, mean="s")


def test_a_bad_row_of_a_dask_frame_is_named_with_its_partition():
    import dask.dataframe as dd

    from calipers.integrations.dask import score

    frame = pd.DataFrame({"y": [1, 2, 3, None], "y_pred": 1.0})
    with pytest.raises(cp.InputError, match="partition 1 of the frame, row 1"):
        score(dd.from_pandas(frame, npartitions=2))


def test_targets_as_botorch_gives_them_and_a_dictionary():
    assert cp.metrics.mae(np.ones((25, 1, 1)), np.zeros((25, 1, 1, 1))) == 1
    with pytest.raises(cp.InputError, match="targets is a dictionary"):
        cp.score({"a": 1, "b": 2}, [1, 2])


@pytest.mark.parametrize("line", ["# units: nM", "Plate 7 of March"])
def test_a_fix_keeps_the_lines_around_the_table(cli, write, model, line):
    cp.recalibrate(*model, n_resamples=0).save("fix.json")
    write(f"{line} / y,y_pred,y_std / 1,1,2 / # read twice / 3,2,1")
    assert cli("recalibrate", "apply", "fix.json", "a.csv", "-o", "b.csv").code == 0
    assert Path("b.csv").read_text().startswith(f"{line}\n# read twice\ny,y_pred")
    assert len(cp.read("b.csv", std="calibrated_std")) == 2
