"""A file's rows depend neither on its size nor on the engine that reads it."""

import csv
import itertools
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calipers as cp
from calipers.reading.paths import files_of
from calipers.reading.reader import Reader
from calipers.reading.request import Request
from calipers.reading.sources import delimited, plain_text

NUMBERS = [
    *("+-1", "-+1", "+1", "1_0", "1e", "1e+-2", "1e999", "0x10", " 2 ", "−1", "1.", ".5", "."),
    *(
        "NA",
        "nan",
        "nan(1)",
        "inf",
        "",
        " ",
        '"3"',
        '"1,5"',
        "1 2",
        "\uff11",
        "1d2",
        "-",
        "--1",
        "1f",
    ),
]
LABELS = [
    '"Big" protein',
    '6" pipe',
    '"a,b"',
    '"a""b"',
    '"a\nb"',
    '"a\r\nb"',
    '"open',
    ' "a,b"',
    '""',
]
LABELS += ["", " a ", "#b", "é", "a\0b", "a\x0cb", '"a" ']
LINES = ["", " ", ",,,", " ,\t,,", "# note", "a,1,2", "a,1,2,n,", "a,1,2,n,x", '""', "\xa0,,,"]
ENDINGS = ["\n", "\r\n", "\r", "\r\r\n"]


def messy(rng, faults):
    rows = [[f"r{at}", str(at / 4), str(at / 2), "n"] for at in range(rng.randint(1, 12))]
    ends = [rng.choice(ENDINGS[:2])] * (len(rows) + 1)
    extra = []
    for kind in rng.choices(["number", "label", "line", "ending"], k=faults):
        if kind == "number":
            rng.choice(rows)[rng.choice([1, 2])] = rng.choice(NUMBERS)
        elif kind == "label":
            rng.choice(rows)[rng.choice([0, 3])] = rng.choice(LABELS)
        elif kind == "line":
            extra.append((rng.randint(1, len(rows) + 1), rng.choice(LINES) + ends[0]))
        else:
            start = rng.randrange(len(ends))
            for at in range(start, rng.choice([start + 1, len(ends)])):
                ends[at] = ENDINGS[start % 4]
    lines = [
        ",".join(x) + end
        for x, end in zip([["id", "y", "y_pred", "note"], *rows], ends, strict=True)
    ]
    for at, line in extra:
        lines.insert(at, line)
    return "".join(lines).rstrip("\r\n" if rng.random() < 0.2 else "")


def rows_of(path, size, opener):
    """Each row with its line, and the remarks on all other lines; or where it is refused."""
    reader = Reader(Request.of(id="id"), files := files_of(path), quiet=True)
    reader.opener.database = opener.database
    try:
        cells = reader.cells(files[0])
        rows = [
            ((name or "").strip(), repr(y), repr(mean), table.line(at))
            for table in cells.tables(size)
            for at, (name, y, mean) in enumerate(
                zip(
                    table.role("id").texts(),
                    *(x.tolist() for x in table.numbers.values()),
                    strict=True,
                )
            )
        ]
        return rows, sorted(cells.source.remarks())
    except cp.InputError as error:
        return re.sub(r"\(\d+ such rows?\)", "", str(error))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
def test_both_sides_of_each_threshold(seed, tmp_path, monkeypatch):
    rng, path, by_duckdb = random.Random(seed), str(tmp_path / "a.csv"), []
    opener = Reader(Request(), []).opener

    def watched(*arguments):
        by_duckdb.append(found := plain_text.plain_chunks(*arguments))
        return found

    for trial in range(150):
        text = messy(rng, faults := trial % 4)
        Path(path).write_bytes(text.encode())
        expected = rows_of(path, None, opener)
        if not isinstance(expected, str):  # Every line is accounted for.
            others = sum(int(re.search(r"\d+", remark)[0]) for remark in expected[1])
            assert 1 + len(expected[0]) + others == len(text.encode().splitlines()), text
        for fewest, size in itertools.product([0, 10**9], [None, 3]):
            with monkeypatch.context() as small:
                small.setattr(delimited, "_FEWEST_FOR_DUCKDB", fewest)
                small.setattr(delimited, "FIRST_ROWS", rng.randint(1, 4))
                small.setattr(delimited, "plain_chunks", watched)
                small.setattr(plain_text, "_BYTES_AT_ONCE", 16)
                found = rows_of(path, size, opener)
            # Of several faults, either may be met first.
            are_refused = isinstance(found, str) and isinstance(expected, str)
            assert found == expected or (are_refused and faults > 1), text
    assert 60 < sum(found is not None for found in by_duckdb) < len(by_duckdb)


def test_duckdb_takes_no_number_that_python_refuses(tmp_path, monkeypatch):
    spellings = ["".join(x) for n in range(1, 6) for x in itertools.product("-+.1e ", repeat=n)]
    (tmp_path / "a.csv").write_text("y,y_pred\n" + "".join(f"{x},0\n" for x in spellings))
    source = Reader(Request(), []).opener.open(str(tmp_path / "a.csv"))
    query = plain_text._query(source.layout, delimited.Wanted([0], [], []))
    for text, (value, is_odd) in zip(
        spellings, source.database.rows(query, source.text.path), strict=True
    ):
        assert is_odd or text == "-" or value == float(text), text


@pytest.mark.parametrize("stream", [[], ["--stream"]])
@pytest.mark.parametrize("fault", ["endings", "quote"])
def test_no_row_of_a_large_file_is_lost(scored, fault, stream):
    with open("a.csv", "w", newline="") as file:
        file.write("y,y_pred,note\n")
        writer = csv.writer(file, lineterminator="\r\n" if fault == "endings" else "\n")
        writer.writerows([0, 0, "a"] for _ in range(59_999))
        file.write('0,0,"Big" protein\n' if fault == "quote" else "0,0,a\r\n")
        writer.writerows([0, 2, "a"] for _ in range(60_000))
    assert scored("a.csv", "--metrics", "mae", *stream) == {"n": 120_000, "mae": 1}


def test_a_late_total_and_a_late_key_are_refused(refused, monkeypatch):
    Path("a.csv").write_text("id,y,y_pred\n" + "a,1,2\n" * 60_000 + "Total,60000,120000\n")
    assert 'line 60002: this "Total" row' in refused("score", "a.csv")
    monkeypatch.setattr("calipers.reading.sources.json_rows.FIRST_ROWS", 2)
    Path("a.jsonl").write_text('{"y":1,"y_pred":2}\n' * 2 + '{"y":1,"y_pred":2,"y_std":1}')
    assert '"y_std" only in its later rows' in refused("score", "a.jsonl")


@pytest.mark.parametrize("cells", [1, 100, 10**9])
@pytest.mark.parametrize("parts", [1, 3])
def test_parquet_columns_read_a_few_at_a_time(cells, parts, tmp_path, monkeypatch):
    monkeypatch.setattr("calipers.reading.sources.parquet._CELLS_AT_ONCE", cells)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(48, 6)), columns=[*"yabcde"])
    frame["lab"] = np.arange(48) % 3
    for at, rows in enumerate(np.split(np.arange(48), parts)):
        frame.iloc[rows].to_parquet(tmp_path / f"{at}.parquet", row_group_size=5)
    data = cp.read(tmp_path / "{part}.parquet", mean=[*"abcde"], by="lab")
    scores = cp.score(data, metrics="mae", n_resamples=0)
    expected = frame[[*"abcde"]].sub(frame.y, axis=0).abs().groupby(frame.lab).mean()
    found = {(x.model, x.group): x.value for x in scores if x.group}
    for (lab, model), mae in expected.stack().items():
        assert found[model, str(lab)] == pytest.approx(mae)
