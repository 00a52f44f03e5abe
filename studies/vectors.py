"""Intervals and verdicts for vectors, whose components vary together."""

from functools import cache

import numpy as np
import pandas as pd

import calipers as cp
from studies.populations import DATA
from studies.worlds import generators

COMPONENTS, CORRELATION, ROWS = 12, 0.8, 200
COVARIANCE = (1 - CORRELATION) * np.eye(COMPONENTS) + CORRELATION
OPTIONS = {"n_resamples": 200}


def _errors(rng, *shape):
    shared = rng.normal(size=(*shape, 1)) * CORRELATION**0.5
    return shared + rng.normal(size=(*shape, COMPONENTS)) * (1 - CORRELATION) ** 0.5


def _shares(comparisons, truth):
    """How often the first model's interval holds the truth, and how often a model wins."""
    found = [(x.scores.get(x.rows[0].metric, model="a"), x.rows[0]) for x in comparisons]
    held = np.mean([score.low <= truth <= score.high for score, _ in found])
    return held, np.mean([pair.verdict != "undecided" for _, pair in found])


def correlated(metric: str, trials: int) -> tuple[float, float]:
    """Two equal models."""
    many = _errors(np.random.default_rng(1), 10**6)
    truth = {"rmse": 1, "distance": np.linalg.norm(many, axis=1).mean()}[metric]

    def comparison(trial, rng):
        targets = 3 * rng.normal(size=(ROWS, COMPONENTS))
        models = dict(zip("ab", targets + _errors(rng, 2, ROWS), strict=True))
        return cp.compare(targets, models, metrics=metric, rng=trial, **OPTIONS)

    return _shares((comparison(*x) for x in generators(trials)), truth)


@cache
def _forces():
    frame = pd.read_csv(DATA / "forces/solvent.csv")
    targets = frame[["fx", "fy", "fz"]].to_numpy()
    errors = frame[["fx_pred", "fy_pred", "fz_pred"]].to_numpy() - targets
    return targets, errors, list(frame.groupby("structure").indices.values())


def forces(metric: str, trials: int, structures: int = 40) -> tuple[float, float]:
    """Real errors, with no design declared. In each structure, one of the two models has errors
    that are half as large again. Which one is a coin's toss, so the models are equal.
    """
    targets, errors, atoms = _forces()
    truth = getattr(cp.metrics, metric)(targets, targets + errors)
    truth *= {"rmse": ((1 + 1.5**2) / 2) ** 0.5, "distance": 1.25}[metric]

    def comparison(trial, rng):
        drawn = [atoms[at] for at in rng.choice(len(atoms), structures)]
        structure = np.arange(structures).repeat([len(x) for x in drawn])
        rows, is_a = np.concatenate(drawn), (rng.random(structures) < 0.5)[structure, None]
        # Targets of their own, so that a structure that is drawn twice is no repeat.
        y = rng.normal(size=(len(rows), 3))
        cells = np.hstack([y, *(y + errors[rows] * (1 + x / 2) for x in (is_a, ~is_a))])
        frame = pd.DataFrame(cells, columns=[a + b for a in ("", "a", "b") for b in "xyz"])
        means = ["a=a{task}", "b=b{task}"]
        data = cp.read(frame.assign(structure=structure), vector=True, target=[*"xyz"], mean=means)
        return cp.compare(data, metrics=metric, rng=trial, **OPTIONS)

    return _shares((comparison(*x) for x in generators(trials)), truth)


def dependence_found(trials: int, members: int = 20) -> float:
    """How often the variogram score prefers the right dependence to none, with equal margins."""
    found = 0
    for trial, rng in generators(trials):
        right = _errors(rng, ROWS, members).transpose(0, 2, 1)
        models = {"right": cp.Ensemble(right), "none": cp.Ensemble(rng.permuted(right, axis=2))}
        result = cp.compare(_errors(rng, ROWS), models, metrics="variogram_score", rng=trial)
        found += result.rows[0].verdict == "a_better"
    return found / trials
