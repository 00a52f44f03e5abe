"""Verdicts where the user declares nothing, beside those with the right flags."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import calipers as cp
from studies.populations import assays
from studies.worlds import generators

ROWS = 400


def _frame(rng, errors, ratio, **columns):
    """Two models with errors of size 1 and `ratio`, in shuffled rows."""
    y = 3 * rng.normal(size=errors.shape[1])
    frame = pd.DataFrame({"y": y, "a": y + errors[0], "b": y + ratio * errors[1], **columns})
    return frame.iloc[rng.permutation(len(frame))]


def clustered(rng, ratio, column, sizes, correlation):
    label = np.arange(len(sizes)).repeat(sizes)
    shared, own = rng.normal(size=(2, len(sizes)))[:, label], rng.normal(size=(2, len(label)))
    errors = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    names = [f"A{x + 1}{'CDEFGHIKLM'[at % 10]}" for at, x in enumerate(label)]
    return _frame(rng, errors, ratio, **{column: names if column == "mutant" else label})


def stacked(rng, ratio, seeds=5, rows=100):
    """Seven tenths of a method's squared error are the same in each run."""
    y, (seed, name) = 3 * rng.normal(size=rows), np.indices((seeds, rows)).reshape(2, -1)
    errors = 0.7**0.5 * rng.normal(size=(2, rows))[:, name]
    errors += 0.3**0.5 * rng.normal(size=errors.shape)
    errors *= (1 + 0.03 * rng.normal(size=(2, seeds)))[:, seed]
    models = {"a": y[name] + errors[0], "b": y[name] + ratio * errors[1]}
    return pd.DataFrame({"y": y[name], **models, "molecule": name, "seed": seed})


def dated(rng, ratio):
    errors = lfilter([0.6], [1, -0.8], rng.normal(size=(2, ROWS + 100)))[:, 100:]
    return _frame(rng, errors, ratio, date=pd.date_range("2020-01-01", periods=ROWS).astype(str))


def seeded(rng, ratio, seeds=5):
    """Each seed is tested on rows of its own, and its errors' size varies by 15%."""
    seed = np.arange(ROWS) % seeds
    sizes = (1 + 0.15 * rng.normal(size=(2, seeds))) / (1 + 0.15**2) ** 0.5
    return _frame(rng, sizes[:, seed] * rng.normal(size=(2, ROWS)), ratio, seed=seed)


def spare(rng, ratio, columns):
    known = {
        "plate": rng.integers(8, size=ROWS),
        "colour": [f"colour {x}" for x in rng.integers(25, size=ROWS)],
        "fold": np.arange(ROWS) % 5,
        "date": (np.datetime64("2020-01-01") + rng.permutation(ROWS) // 2).astype(str),
    }
    return _frame(rng, rng.normal(size=(2, ROWS)), ratio, **{x: known[x] for x in columns})


def _clusters(column, count, correlation):
    sizes = [ROWS // count] * count
    return partial(clustered, column=column, sizes=sizes, correlation=correlation)


# Each world, its flags, and the ratio of the errors that is to be found.
DEPENDENT = {
    "40 scaffolds of 10, at 0.7": (_clusters("scaffold", 40, 0.7), {"cluster": "scaffold"}, 1.4),
    "20 scaffolds of 20, at 0.3": (_clusters("scaffold", 20, 0.3), {"cluster": "scaffold"}, 1.3),
    "the same, in a column called x": (_clusters("x", 20, 0.3), {"cluster": "x"}, 1.3),
    "40 sites of 10, at 0.5": (_clusters("mutant", 40, 0.5), {"cluster": "mutant:site"}, 1.3),
    "8 laboratories, at 0.3": (_clusters("lab", 8, 0.3), {"cluster": "lab"}, 1.5),
    "8 laboratories, at 0.05": (_clusters("lab", 8, 0.05), {"cluster": "lab"}, 1.2),
    "five seeds, stacked": (stacked, {"id": "molecule", "run": "seed"}, 1.3),
    "five seeds, each on its own rows": (seeded, {"run": "seed"}, 1.5),
    "AR(0.8), with dates": (dated, {"time": "date"}, 1.4),
}
SPARE = {
    "8 plates": ["plate"],
    "25 colours": ["colour"],
    "a lone fold": ["fold"],
    "a date": ["date"],
    "all four": ["plate", "colour", "fold", "date"],
}
ZIPF = [100 // rank for rank in range(1, 101)]


def _compared(frame, trial, flags=None, **options):
    data = cp.read(frame, mean=["a", "b"], **flags or {})
    return cp.compare(data, metrics="rmse", rng=trial, n_resamples=200, **options)


def _is_false(result):
    return result["rmse"].verdict != "undecided"


def _is_found(result):
    return result["rmse"].verdict == "a_better"


def _holds(result):
    score = result.scores.get("rmse", model="a")
    return score.low <= 1 <= score.high


def undeclared(case: str, trials: int) -> list[float]:
    """False winners if rows are taken as independent; then, by default, false winners, intervals
    that held and power; then the power with the flags.
    """
    (world, flags, ratio), found = DEPENDENT[case], []
    for trial, rng in generators(trials):
        equal, unequal = world(rng, 1), world(rng, ratio)
        default, naive = _compared(equal, trial), _compared(equal, trial, independent=True)
        powers = [_is_found(_compared(unequal, trial, own)) for own in (None, flags)]
        found.append([_is_false(naive), _is_false(default), _holds(default), *powers])
    return np.mean(found, axis=0).tolist()


def needless(case: str, trials: int) -> list[float]:
    """On independent rows: how often something is inferred; the power, and that without."""
    found = []
    for trial, rng in generators(trials):
        frame = spare(rng, 1.16, SPARE[case])
        default = _compared(frame, trial)
        plain = (
            _compared(frame, trial, independent=True) if default.settings["inferred"] else default
        )
        found.append([bool(default.settings["inferred"]), _is_found(default), _is_found(plain)])
    return np.mean(found, axis=0).tolist()


def uneven_clusters(sizes: list[int], correlation: float, trials: int) -> list[float]:
    """With --cluster: false winners, intervals that held, and the power for a 25% higher RMSE."""
    found, flags = [], {"cluster": "x"}
    for trial, rng in generators(trials):
        equal, unequal = (
            _compared(clustered(rng, ratio, "x", sizes, correlation), trial, flags)
            for ratio in (1, 1.25)
        )
        found.append([_is_false(equal), _holds(equal), _is_found(unequal)])
    return np.mean(found, axis=0).tolist()


def sites_of_assay(name: str, trials: int) -> list[float]:
    """Whole sites are drawn from a real assay. How often the interval of the MAE held that of the
    assay: with the rows taken as independent, and by default.
    """
    frame, found = assays()[name].drop(columns="fold"), []
    truth = (frame.y - frame.y_pred).abs().mean()
    sites = list(frame.groupby(frame.mutant.str.extract(r"(\d+)")[0]).indices.values())
    for trial, rng in generators(trials):
        drawn = [sites[at] for at in rng.integers(len(sites), size=40)]
        sample = frame.iloc[np.concatenate(drawn)]
        names = [f"A{site + 1}{'CDEFGHIKLM'[at % 10]}" for site, x in enumerate(drawn) for at in x]
        data = cp.read(sample.assign(mutant=names))
        both = (
            cp.score(data, metrics="mae", independent=x, rng=trial, n_resamples=200)
            for x in (True, False)
        )
        found.append([x["mae"].low <= truth <= x["mae"].high for x in both])
    return np.mean(found, axis=0).tolist()


def forecast_of_assay(name: str, column: str, trials: int) -> list[float]:
    """How often the forecast of 48 picks held their mean: with `independent`, and by default.

    With "mutant" the validation is of some sites and the pool of the others. With "fold" the
    validation is cross-validated, and so are the picks, as they come from Kermut's other folds.
    """
    frame, found = assays()[name], []
    site = frame.mutant.str.extract(r"(\d+)")[0].astype(int).to_numpy()
    for _, rng in generators(trials):
        is_known = frame.fold.isin(rng.permutation(5)[:3]) & (
            rng.random(len(frame)) < 400 / (0.6 * len(frame))
        )
        is_open = ~frame.fold.isin(frame.fold[is_known])
        if column == "mutant":
            place = rng.permutation(site.max() + 1)[site]
            is_known = place <= np.sort(place)[400]
            is_open = ~is_known
        known, pool = frame.loc[is_known, [column, "y", "y_pred"]], frame[is_open]
        candidates, validation = cp.read(pool[["mutant", "y_pred"]]), cp.read(known)
        held = []
        for independent in (True, False):
            selection = cp.select(candidates, 48, validation=validation, independent=independent)
            mean = pool.y.iloc[[pick.index for pick in selection.rows]].mean()
            forecast = selection.forecast[0]
            held.append(forecast.low is not None and forecast.low <= mean <= forecast.high)
        found.append(held)
    return np.mean(found, axis=0).tolist()
