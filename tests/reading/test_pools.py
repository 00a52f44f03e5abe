"""A pool is the same pool from a file, a pipe and a dataset, and nothing is picked twice."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import calipers as cp

POOL = "name,stock,y,y_pred\na,no,,9\nb,yes,<1,8\nc,yes,,7\nd,yes,3,6\ne,yes,,5\n"


@pytest.fixture
def picks(cli):
    Path("pool.csv").write_text(POOL)

    def run(*flags, pool="pool.csv"):
        result = cli("select", pool, "-k", 2, *flags, "--format", "json")
        assert result.code == 0, result.err
        stored = json.loads(result.out)
        return [(x["index"], x["id"]) for x in stored["rows"]], " ".join(
            stored["notes"]
        ) + result.err

    return run


def test_what_is_measured_is_left_out_as_from_python(picks):
    found, notes = picks("--where", "stock=yes")
    assert (found, "Left out 2 candidates" in notes) == ([(2, "c"), (4, "e")], True)
    data = cp.read("pool.csv", where="stock=yes", drop_missing=True, censored="value")
    assert [(x.index, x.id) for x in cp.select(data, 2)] == found
    Path("bare.csv").write_text(POOL.replace(",y,", ",note,"))
    assert [x.index for x in cp.select(cp.read("bare.csv", where="stock=yes"), 2)] == [1, 2]


def test_a_mistyped_condition_is_refused(picks, refused):
    assert 'Did you mean "stock"' in refused("select", "pool.csv", "-k", 1, "--where", "stok=yes")
    with pytest.raises(cp.InputError, match='no value for "stock"'):
        cp.read("pool.csv", where={"stock": []})


@pytest.mark.parametrize("flag", ["--truth x.csv", "--target nosuch", "--hit 1"])
def test_flags_that_need_a_validation(picks, flag):
    assert f"warning: {flag.split()[0]} is unused" in picks(*flag.split())[1]


def test_a_failed_validation_row_is_not_picked_again(picks):
    Path("known.csv").write_text("name,y,y_pred\na,,9\nz,1,1\n")
    assert picks("--validation", "known.csv", "--id", "name", "--drop-missing")[0][0] == (2, "c")
    assert "give --id" in picks("--validation", "known.csv", "--drop-missing")[1]
    flags = ["--validation", "pool.csv", "--id", "name", "--drop-missing", "--censored", "drop"]
    assert picks(*flags)[0] == [(0, "a"), (2, "c")]


def test_repeated_names_point_to_id(picks):
    Path("thrice.csv").write_text("name,y_pred\n" + "a,3\nb,2\nc,1\n" * 3)
    assert '"a". To match them by name, give --id' in picks(pool="thrice.csv")[1]


@pytest.mark.parametrize(
    "arguments", ["- -k 1", "pool.csv -k 1 --validation - --drop-missing --censored drop"]
)
def test_a_pipe_is_read_once(picks, arguments):
    command = [sys.executable, "-m", "calipers", "select", *arguments.split()]
    assert "The best 1 of 3" in subprocess.check_output(command, input=POOL, text=True)
