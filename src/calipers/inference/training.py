"""What was really drawn when the runs of a dataset were made.

Three seeds in five folds are fifteen runs, but three draws of a seed. A *pass* is a set of runs
that together predict everything once: a seed in all folds, or one repeat of a cross-validation.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.gaps import item_codes
from calipers.data.labels import numbered, rows_by_code
from calipers.errors import counted
from calipers.typing import Bools, Ints

# A run that tests no more than this share of the ids is a fold, and a pass tests at least that.
FOLD_SHARE, _PASS_SHARE = 0.6, 0.9


class Training(NamedTuple):
    are_folds: bool = False
    # For each factor that was drawn, the runs in each draw, as (draws, runs). With no factor, each
    # run is a draw of its own.
    factors: tuple[Bools, ...] = ()
    # If the passes split the rows anew: the number of folds in one.
    resplit_folds: float = 0
    # In words, such as `3 draws of "seed", each in 5 folds`.
    drawn: str = ""
    # What one draw is called, if it is no run.
    noun: str = ""

    @classmethod
    def of(cls, data: Dataset) -> "Training":
        if "run" not in data.roles:
            return cls()
        runs = data.roles["run"].codes
        items = item_codes(data)
        is_folded = are_folds(data)
        factors = {
            f'{counted(len(part.names), "draw")} of "{part.title}"': part.codes
            for part in data.roles["run"].parts
            if part.names[1:] and _are_passes(part.codes[runs], runs, items)
        }
        if not factors and is_folded and (repeat_of_run := _passes(data, items)) is not None:
            factors = {counted(int(repeat_of_run.max()) + 1, "repeat"): repeat_of_run}
        if not factors:
            return cls(is_folded)
        passes = numbered(*factors.values())[0]
        folds = len(passes) / (passes.max() + 1)
        is_resplit = is_folded and len(factors) == 1 and _split_anew(runs, items, folds)
        within = f", each in {folds:.3g} {'folds' if is_folded else 'runs'}" if folds > 1 else ""
        members = cls.of_factors(factors.values()).factors
        return cls(is_folded, members, folds * is_resplit, " by ".join(factors) + within)

    @classmethod
    def of_factors(cls, factors: Iterable[Ints]) -> "Training":
        """The training whose runs are these combinations of factors, such as seeds by folds."""
        return cls(
            factors=tuple(factor == np.arange(factor.max() + 1)[:, None] for factor in factors)
        )

    @property
    def is_one_split(self) -> bool:
        """Whether the runs are the folds of one cross-validation, and so no draws of their own."""
        return self.are_folds and not self.factors

    def of_runs(self, runs: Ints) -> "Training":
        """The same draws, restricted to these runs."""
        return self._replace(factors=tuple(factor[:, runs] for factor in self.factors))

    def count_draws(self, runs: Ints) -> int:
        """How often the factor with the fewest draws was drawn for some of the runs."""
        return min(
            (int(factor[:, runs].any(axis=1).sum()) for factor in self.factors), default=len(runs)
        )

    def retrained(self, data: Dataset) -> frozenset[str]:
        """The models that have several draws."""
        if "run" not in data.roles or self.is_one_split:
            return frozenset()
        runs = data.roles["run"].codes
        runs_of_model = {
            x: np.flatnonzero(np.bincount(runs[data.covered.get(x, ...)])) for x in data.models
        }
        return frozenset(
            model for model in runs_of_model if self.count_draws(runs_of_model[model]) > 1
        )

    def places(self, runs: Ints) -> Ints:
        """Where the effects of some of the runs lie among those of all."""
        return np.arange(sum(map(len, self.factors))) if self.factors else runs


def are_folds(data: Dataset) -> bool:
    """Whether most runs are tested on a part of the ids. Folds in time train on the past only."""
    if "run" not in data.roles or "time" in data.roles:
        return False
    runs = data.roles["run"].codes
    ids = data.roles.get("id")
    if ids is None:
        return bool(runs.max() > 0)
    if _median_share(runs, ids.codes) > FOLD_SHARE:
        return False
    # Further seeds may have been run on a part of the rows only.
    every = (data.covered.get(model, slice(None)) for model in data.models)
    most = (_count_tested(runs[runs_had], ids.codes[runs_had]).max(initial=0) for runs_had in every)
    return any(count < _PASS_SHARE * len(ids.names) for count in most)


def _count_tested(draws: Ints, items: Ints) -> Ints:
    return np.bincount(draws[numbered(draws, items)[1]])


def _median_share(draws: Ints, items: Ints) -> float:
    return float(np.median(_count_tested(draws, items)) / (items.max() + 1))


def _are_passes(draws: Ints, runs: Ints, items: Ints) -> bool:
    """Whether each draw tests nearly everything. One that lost some folds does not, but it still
    has several runs that test nothing twice, where other draws test the same.
    """
    if _median_share(draws, items) >= _PASS_SHARE:
        return True
    in_draws, in_runs = (len(numbered(codes, items)[1]) for codes in (draws, runs))
    return bool(draws.max() < runs.max() and in_runs == in_draws > items.max() + 1)


def _passes(data: Dataset, items: Ints) -> Ints | None:
    """Group folds into repeats of a cross-validation: each joins the first repeat that has tested
    none of its rows. None if that does not work out.
    """
    runs = data.roles["run"]
    tested = list[np.ndarray]()
    rows = rows_by_code(runs.codes)
    passes = np.empty(len(runs.names), dtype=np.intp)
    places = {name: at for at, name in enumerate(runs.names)}
    for run in map(places.__getitem__, runs.sorted_names()):
        run_items = items[rows[run]]
        passes[run] = at = next(
            (at for at, x in enumerate(tested) if not x[run_items].any()), len(tested)
        )
        tested += [np.zeros(items.max() + 1, dtype=bool)] if at == len(tested) else []
        tested[at][run_items] = True
    return (
        passes
        if tested[1:] and min(run_items.mean() for run_items in tested) >= _PASS_SHARE
        else None
    )


def _split_anew(runs: Ints, items: Ints, folds: float) -> bool:
    """Whether no two passes have the same folds. Each set of rows has a signature of its own."""
    signatures = np.bincount(
        runs, np.random.default_rng(0).integers(1 << 20, size=items.max() + 1)[items]
    )
    return folds > 1 and len(np.unique(signatures)) >= _PASS_SHARE * len(signatures)
