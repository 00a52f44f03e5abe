"""A forecast is only as narrow as its validation allows."""

import numpy as np
import pandas as pd
import pytest

import calipers as cp


@pytest.fixture
def known(rng):
    mean = rng.normal(size=300)
    return pd.DataFrame(
        {"y": mean + rng.normal(size=300), "y_pred": mean, "part": np.arange(300) % 5}
    )


def width(selection, quantity="mean"):
    return selection.get(quantity).high - selection.get(quantity).low


def test_three_bases(known, rng):
    pool = rng.normal(size=2000)
    plain = cp.select(pool, 50, validation=cp.read(known), hit=2)
    assert (plain.get("mean").basis, plain.get("mean").note) == ("exchangeable", None)
    for own, flags, why in [
        (pool, {"run": "part"}, "trainings"),
        (pool, {"round": "part"}, "earlier rounds"),
        (pool / 2 + 1, {}, "unlike"),
    ]:
        shifted = cp.select(own, 50, validation=cp.read(known, **flags), hit=2)
        assert {row.basis for row in shifted.forecast} == {"shifted"}
        assert why in " ".join(str(shifted).split())
        assert width(shifted) > width(plain) and width(shifted, "hits") > width(plain, "hits")
        assert (
            shifted.rows[-1].high - shifted.rows[-1].low > plain.rows[-1].high - plain.rows[-1].low
        )
    withheld = cp.select(pool + 9, 50, validation=cp.read(known))
    assert (withheld.get("mean").basis, withheld.get("mean").low, withheld.rows[0].low) == (
        "withheld",
        None,
        None,
    )
    assert (len(withheld), "First measure" in " ".join(str(withheld).split())) == (50, True)


def test_a_shifted_forecast_takes_scores_on_any_scale(known, rng):
    pool = rng.normal(size=2000)
    one, other = (
        cp.select(
            pool * x + 50 * x,
            50,
            validation=cp.read(known.assign(y_pred=known.y_pred * x + 50 * x), run="part"),
        )
        for x in (1, 1000)
    )
    assert one.get("mean").high == pytest.approx(other.get("mean").high)
    assert 1 < one.get("mean").low < 2.3 < one.get("mean").high < 4


def test_copies_of_a_row_in_a_cluster_add_nothing(known, rng, cli):
    copies = known.assign(site=range(300), name=range(300))[:40].loc[np.arange(800) // 20]
    pool = pd.DataFrame({"y_pred": rng.normal(size=500), "site": np.arange(500) % 40})
    naive, declared = (
        cp.select(pool.y_pred, 50, validation=cp.read(copies, **x), independent=True)
        for x in ({}, {"cluster": "site"})
    )
    assert width(declared) > 2 * width(naive)
    copies.drop(columns="name").to_csv("known.csv", index=False)
    pool.drop(columns="site").to_csv("pool.csv", index=False)
    cli(
        "select",
        "pool.csv",
        "-k",
        50,
        "--validation",
        "known.csv",
        "--cluster",
        "site",
        "-o",
        "x.json",
    )
    assert width(cp.load("x.json")) == pytest.approx(width(declared))
    crowded, spread = (
        cp.select(pool.y_pred, 50, validation=cp.read(copies, cluster="site"), cluster=sites)
        for sites in (np.digitize(pool.y_pred, [1, 1.5]), pool.site)
    )
    assert width(crowded) > 1.3 * width(spread)


@pytest.mark.parametrize("flags", [{}, {"run": "part"}])
def test_one_batch_has_one_forecast(known, rng, flags):
    pool = cp.Normal(rng.normal(0.3, size=90), std=rng.uniform(0.1, 3, 90))
    plain, bold = (
        cp.select(pool, 90, validation=cp.read(known, **flags), hit=1, exploration=x)
        for x in (0, 2)
    )
    assert plain.forecast == bold.forecast
    for quantity in ("mean", "hits"):
        ours, theirs = (vars(plain.get(x + quantity)) | {"quantity": ""} for x in ("", "random_"))
        assert ours == theirs


def test_a_forecast_stays_possible(rng):
    mean = rng.normal(size=200)
    validation = np.maximum(mean + rng.normal(size=200) / 2, 0), mean
    selection = cp.select(rng.normal(size=500), 10, validation=validation, maximize=False)
    assert min(selection.get("mean").low, *(row.low for row in selection)) == 0
