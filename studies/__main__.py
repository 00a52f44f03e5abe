"""Run the study, and write its tables into docs/statistics.md. Argument: trials in each cell."""

import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from calipers.results.document import Heading, Table, as_markdown
from studies.comparisons import false_winners, power
from studies.coverage import DEFAULT, OTHERS, coverage, streamed_coverage
from studies.faults import FAULTS, reported
from studies.unequal import DESIGNS, TRUTHS, unequal
from studies.worlds import ERRORS

PAGE = Path(__file__).parents[1] / "docs/statistics.md"
CASES = {
    "200 rows": (DEFAULT, 200, 1),
    "22 rows": (["rmse", "mae"], 22, 1),
    "50 rows": (["rmse", "mae"], 50, 1),
    "40 clusters of 10": (["rmse"], 400, 10),
    "1,000 rows": (OTHERS, 1000, 1),
}
POWERS = [(22, 1.8), (50, 1.4), (200, 1.2)]
SIZES = [50, 300, 5000]


def study(submit, trials):
    cells = {
        (case, errors): submit(coverage, metrics, rows, errors, trials, size)
        for case, (metrics, rows, size) in reversed(CASES.items())
        for errors in ERRORS
    }
    lopsided = {design: submit(unequal, design, trials) for design in DESIGNS}
    streams = {
        case: submit(streamed_coverage, case, trials) for case in ("shuffled", "sorted", "clusters")
    }
    winners = {
        m: [submit(false_winners, m, rows, trials) for rows in (50, 200)]
        for m in ("rmse", "spearman")
    }
    powers = {case: submit(power, *case, trials) for case in POWERS}
    sound = {
        kind: [submit(reported, kind, rows, trials) for rows in SIZES]
        for kind in (None, "clustered")
    }
    faults = {fault: submit(reported, fault, 1000, trials) for fault in FAULTS}

    def shown(cell):
        return f"{cell.held:.1%} ({cell.width:.2g})"

    def by_errors(case, metric, show):
        return [show(cells[case, errors].result()[metric]) for errors in ERRORS]

    yield f"Each cell is {trials:,} trials."
    yield Heading("How often 95% intervals held the truth (mean width)")
    rows = [
        [case, m, *by_errors(case, m, shown)]
        for case, (metrics, _, _) in CASES.items()
        for m in metrics
    ]
    yield Table(["case", "metric", *ERRORS], rows)
    yield Heading("How often the note said that the RMSE interval is likely too narrow")
    rows = [
        [case, *by_errors(case, "rmse", lambda cell: f"{cell.warned:.0%}")]
        for case in list(CASES)[:4]
    ]
    yield Table(["case", *ERRORS], rows)
    yield Heading("A calibrated model on unequal units: held (mean width), and any finding")
    rows = [
        [design, *map(shown, x.result()[0].values()), f"{x.result()[1]:.1%}"]
        for design, x in lopsided.items()
    ]
    yield Table(["design", *TRUTHS, "finding"], rows)
    yield Heading("Streamed RMSE of 2,000 rows in 8 batches")
    yield Table(
        ["rows", "held (mean width)"], [[case, shown(x.result())] for case, x in streams.items()]
    )
    yield Heading("Any false winner among 6 equal models")
    yield Table(
        ["metric", "50 rows", "200 rows"],
        [[m, *(f"{x.result():.1%}" for x in own)] for m, own in winners.items()],
    )
    yield Heading("Finding the better of two models")
    rows = [
        [str(n), str(ratio), *(f"{p:.1%}" for p in x.result())] for (n, ratio), x in powers.items()
    ]
    yield Table(["rows", "ratio of RMSEs", "calipers", "paired t-test"], rows)
    yield Heading("Any finding on a sound model, in 5 groups")
    rows = [
        ["clusters of 10" if kind else "independent", *(f"{x.result()[1]:.1%}" for x in own)]
        for kind, own in sound.items()
    ]
    yield Table(["rows", *(f"{n:,}" for n in SIZES)], rows)
    yield Heading("Planted faults, on 1,000 rows")
    yield Table(
        ["fault", "named", "another named"],
        [[f, *(f"{p:.1%}" for p in x.result())] for f, x in faults.items()],
    )


if __name__ == "__main__":
    os.environ |= {"CALIPERS_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        tables = as_markdown(list(study(pool.submit, int(sys.argv[1]) if sys.argv[1:] else 2000)))
    print(tables)
    PAGE.write_text(
        re.sub(r"(?s)(?<=<!-- tables -->\n).*", lambda _: "\n" + tables, PAGE.read_text())
    )
