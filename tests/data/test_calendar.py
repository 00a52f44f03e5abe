"""Months and weekdays come in the calendar's order."""

import pandas as pd
import pytest

import calipers as cp

ORDERS = [
    "Jan Feb Mar Apr May Jun",
    "November December January February",
    "Jan Jun Nov",
    "Mon Tue Wed Thu Fri",
    "SEPT. OCT. NOV.",
]


@pytest.mark.parametrize("names", map(str.split, ORDERS), ids=ORDERS)
@pytest.mark.parametrize("listing", [sorted, list])
def test_rounds_and_groups(names, listing):
    frame = pd.DataFrame({"when": listing(names) * 2, "y": range(2 * len(names))})
    assert cp.campaign(cp.read(frame, round="when")).settings["rounds"] == names
    scores = cp.score(cp.read(frame.assign(y_pred=1), by="when"), metrics="mae")
    assert [row.group for row in scores if row.scope == "group"] == names
