"""The study's tables. A section is given `each`, which maps a function over cases in parallel."""

from functools import partial
from itertools import chain, product

import numpy as np
import pandas as pd

from calipers.results.document import Table
from studies import (
    batches,
    boards,
    campaigns,
    comparisons,
    coverage,
    deciding,
    faults,
    gaps,
    grid,
    hits,
    inferring,
    live,
    real,
    runs,
    searching,
    shapes,
    structured,
    undeclared,
    unequal,
    vectors,
)
from studies.populations import assays
from studies.worlds import ERRORS

TRIALS = 2000
OTHER_POPULATIONS = ["Roost", "Matbench expt_gap CrabNet", "Matbench steels TPOT"]


def shown(cell):
    return f"{cell.held:.1%} ({cell.width:.2g})"


def shares(values):
    return [f"{value:.1%}" for value in values]


def held(cases, each, trials=TRIALS):
    rows = []
    for title, (metrics, size, cluster) in cases.items():
        cells = each(coverage.coverage, [(metrics, size, x, trials, cluster) for x in ERRORS])
        rows += [[title, metric, *(shown(own[metric]) for own in cells)] for metric in metrics]
    yield Table(["case", "metric", *ERRORS], rows)
    yield f"{trials:,} trials a cell."


def switch(each):
    sizes, kinds = [90, 110, 300, 1000, 3000], ["normal", "Laplace"]
    metrics, rows = ["mae", "rmse", "spearman"], []
    for kind in kinds:
        cells = each(coverage.coverage, [(metrics, size, kind, TRIALS) for size in sizes])
        for metric in metrics:
            scaled = (
                x[metric]._replace(width=x[metric].width * n**0.5)
                for x, n in zip(cells, sizes, strict=True)
            )
            rows.append([kind, metric, *map(shown, scaled)])
    yield Table(["errors", "metric", *(f"{size:,} rows" for size in sizes)], rows)
    yield f"{TRIALS:,} trials a cell. Here the width is multiplied by the root of the rows."


def units(each):
    results = each(unequal.unequal, [(design, TRIALS) for design in unequal.DESIGNS])
    rows = [
        [design, *map(shown, cells.values()), f"{accused:.1%}"]
        for design, (cells, accused) in zip(unequal.DESIGNS, results, strict=True)
    ]
    yield Table(["design", *unequal.TRUTHS, "any finding"], rows)
    orders = ["shuffled", "sorted", "clusters"]
    cells = each(coverage.streamed_coverage, [(order, TRIALS) for order in orders])
    yield Table(["streamed, 2,000 rows", *orders], [["rmse", *map(shown, cells)]])
    yield f"{TRIALS:,} trials a cell."


def winners(each):
    sizes = [20, 50, 200]
    rows = [
        [metric, *shares(each(comparisons.false_winners, [(metric, n, TRIALS) for n in sizes]))]
        for metric in ("rmse", "spearman")
    ]
    yield Table(["any winner among 6 equal models", *(f"{n} rows" for n in sizes)], rows)
    cases = [(22, 1.8, TRIALS), (50, 1.4, TRIALS), (200, 1.2, TRIALS)]
    found = zip(cases, each(comparisons.power, cases), strict=True)
    rows = [[f"{n} rows, ratio {ratio}", *shares(own)] for (n, ratio, _), own in found]
    yield Table(["the lower RMSE is found", "calipers", "paired t-test"], rows)
    rows = [
        [
            f"errors correlate by {x}",
            *shares(each(comparisons.power_of_ranks, [(n, x, TRIALS) for n in sizes])),
        ]
        for x in (0, 0.5)
    ]
    yield Table(["Spearman 0.91 is told from 0.81", *(f"{n} rows" for n in sizes)], rows)
    yield f"{TRIALS:,} trials a cell."


def designs(cases, each):
    results = each(structured.honesty, [(case, TRIALS) for case in cases])
    rows = [[case, *shares(x), *shares(y)] for case, (x, y) in zip(cases, results, strict=True)]
    names = structured.METRICS
    yield Table(["design", *(f"{x} held" for x in names), *(f"winner by {x}" for x in names)], rows)
    yield f"{TRIALS:,} trials a cell."


def price(each):
    seeds, steps = [3, 5, 10], [200, 1500]
    found = each(structured.power_of_seeds, [(count, TRIALS) for count in seeds])
    title = "a 25% higher RMSE, spread 3%"
    yield Table(["found", *(f"{count} seeds" for count in seeds)], [[title, *shares(found)]])
    ratios = zip(steps, each(structured.price_of_time, [(n, TRIALS) for n in steps]), strict=True)
    rows = [[f"{n:,} steps", *(f"{x:.2f}×" for x in own)] for n, own in ratios]
    yield Table(["width with time, on independent rows", *structured.METRICS], rows)
    yield f"{TRIALS:,} trials a cell."


def power(each, trials=1000):
    found = each(deciding.power, [(case, trials) for case in deciding.POWER])
    rows = [[case, *shares(own)] for case, own in zip(deciding.POWER, found, strict=True)]
    yield Table(["by MAE", "false winners", "true winners found"], rows)
    found = each(deciding.slow_change, [(case, trials) for case in deciding.SLOW])
    rows = [[case, *shares([own])] for case, own in zip(deciding.SLOW, found, strict=True)]
    yield Table(["a slow change, 250 steps", "false winners"], rows)
    rows = [
        [
            f"AR({x})",
            *shares(each(deciding.changes_of_lead, [(x, ratio, trials) for ratio in (1, 2)])),
        ]
        for x in (0, 0.5, 0.9)
    ]
    yield Table(["lead_changes, 300 steps", "no change", "errors double, in turn"], rows)
    yield f"{trials:,} trials a cell."


def ranks(each, trials=1000):
    found = each(deciding.could_be_first, [(size, trials) for size in (20, 50)])
    rows = [
        [f"{n} assays", f"{x:.1f}", *shares([held])]
        for n, (x, held) in zip((20, 50), found, strict=True)
    ]
    yield Table(["96 models", "could be first", "all ranks held"], rows)
    yield f"{trials:,} trials a cell."


def looking(each, trials=1000):
    titles = {
        "equal": "a winner among equals, by 20 plates",
        "worse": "a 15% higher MAE is found, by 10",
        "coverage": "a right coverage is called wrong, by 20",
    }
    rows = [
        [title, *shares(each(deciding.looking, [(what, n, trials) for n in (None, 400)]))]
        for what, title in titles.items()
    ]
    yield Table(["a look after each plate of 96", "plain", "--sequential 400"], rows)
    yield f"{trials:,} trials a cell."


def settling(each, trials=1000):
    cases = [(unit, trials) for unit in deciding.PILOTS]
    found = zip(
        each(deciding.as_large_as_needed, cases),
        each(deciding.passes_at_the_margin, cases),
        strict=True,
    )
    rows = [
        [f"{size} {unit}", f"{needed:.0f}", *shares([power, passed])]
        for (unit, size), ((power, needed), passed) in zip(
            deciding.PILOTS.items(), found, strict=True
        )
    ]
    yield Table(
        [
            "pilot",
            "median needed",
            "the margin is then found",
            "worse by the margin, passes no-worse",
        ],
        rows,
    )
    yield f"{trials:,} trials a cell."


def noticing(each, trials=1000):
    sizes = [100, 1000]
    for title, cases in [
        ("independent", undeclared.INDEPENDENT),
        ("dependent", undeclared.DEPENDENT),
    ]:
        rows = [
            [x, *shares(each(undeclared.noticed, [(x, n, trials) for n in sizes]))] for x in cases
        ]
        yield Table([f"{title} rows", *(f"{n:,} rows" for n in sizes)], rows)
    yield f"{trials:,} trials a cell."


def _table(header, names, found):
    return Table(header, [[x, *shares(np.ravel(own))] for x, own in zip(names, found, strict=True)])


def undeclared_verdicts(each, trials=1000):
    found = each(inferring.undeclared, [(case, trials) for case in inferring.DEPENDENT])
    header = ["rows", "independent: false winners", "false winners", "held", "power", "with flags"]
    yield _table(header, inferring.DEPENDENT, found)
    yield f"{trials:,} trials a cell."


def needless(each, trials=2000):
    found = each(inferring.needless, [(case, trials) for case in inferring.SPARE])
    yield _table(["columns", "inferred", "power", "independent: power"], inferring.SPARE, found)
    yield f"{trials:,} trials a cell."


def undeclared_in_assays(each, trials=40):
    found = {"the MAE of 40 sites": each(inferring.sites_of_assay, [(x, trials) for x in assays()])}
    for column, title in (("fold", "folds"), ("mutant", "some sites")):
        cases = [(name, column, trials) for name in assays()]
        found[f"a forecast from {title}"] = each(inferring.forecast_of_assay, cases)
    means = [np.mean(own, axis=0) for own in found.values()]
    yield _table(["interval", "independent: held", "held"], found, means)
    yield f"{trials:,} trials for each of {len(assays())} assays."


def every_design(each, trials=1000):
    ways = [(False, trials, True), (True, trials, True), (False, trials, False)]
    cases = [(*x, *way) for x in grid.CELLS for way in ways[: 2 + (x[0] == "predictions")]]
    found, rows = iter(shares(each(grid.false_winners, cases))), []
    for kind, design in grid.CELLS:
        cells = [next(found), next(found), next(found) if kind == "predictions" else ""]
        rows.append([kind, design.replace(" ", " and "), *cells])
    yield Table(["input", "design", "declared", "with gaps", "only tasks declared"], rows)
    yield f"{trials:,} trials a cell."


def uneven(each, trials=1000):
    sizes = {"by Zipf's law": inferring.ZIPF, "one of 150, 450 of 1": [150] + [1] * 450}
    cases = {f"{x}, at {own}": (sizes[x], own, trials) for x in sizes for own in (0, 0.3, 0.7)}
    found = each(inferring.uneven_clusters, list(cases.values()))
    yield _table(["cluster sizes and correlation", "false winners", "held", "power"], cases, found)
    kinds = ["scores", "predictions"]
    cases = [(x, *own, trials) for x in kinds for own in ((1, 0), (2, 0), (1, 3))]
    header = ["10 seeds against 2", "false: seeds vary alike", "false: the two vary twice as much"]
    yield _table([*header, "power"], kinds, np.reshape(each(runs.ten_against_two, cases), (2, -1)))
    names = {f"{kind}, {seeds} seeds": (kind, seeds) for kind in kinds for seeds in (3, 5)}
    cases = [(*x, *own, trials) for x in names.values() for own in ((1, 0), (0, 0), (0, 1.3))]
    header = ["12 new tasks", "false: seeds matter as tasks do", "false: they do not", "power then"]
    yield _table(header, names, np.reshape(each(runs.shared_seeds, cases), (4, -1)))
    yield f"{trials:,} trials a cell."


def by_search(each, trials=1000):
    (found,) = each(searching.winner_in_some_group, [(10, 2 * trials)])
    yield f"Equal models have a winner in one of 10 groups in {found:.1%} of {2 * trials:,} trials."
    cases = {
        f"{title}, {'20 tasks' if of_tasks else '200 rows'}": (15, step, of_tasks, trials)
        for title, step in (("equal", 0), ("3% apart", 0.03))
        for of_tasks in (False, True)
    }
    rows = [
        [title, *shares(own[:2]), *(f"{x:+.3f}" for x in own[2:4]), f"{own[4]:.2f}"]
        for title, own in zip(cases, each(searching.best_of, list(cases.values())), strict=True)
    ]
    header = [
        "the best of 15",
        "own held",
        "chosen held",
        "own bias",
        "chosen bias",
        "times as wide",
    ]
    yield Table(header, rows)
    yield f"{trials:,} trials a cell. The true error is 1 or more."


def _averaged(cells):
    return coverage.Cell(*np.mean(cells, axis=0))


def tails(each, trials=1000):
    names, sizes, rows = list(assays()), [25, 100, 400], []
    groups = {"5 lightest assays": names[:5], "5 heaviest assays": names[-5:]}
    for title, own in (groups | {name: [name] for name in OTHER_POPULATIONS}).items():
        cases = [(name, ["rmse", "mae"], size, trials) for name in own for size in sizes]
        cells = np.reshape(each(real.held, cases), (len(own), len(sizes), 2, -1))
        for at, metric in enumerate(["rmse", "mae"]):
            rows.append(
                [title, metric, *(shown(_averaged(x)) for x in cells[:, :, at].swapaxes(0, 1))]
            )
    yield Table(["population", "metric", *(f"{size} rows" for size in sizes)], rows)
    yield f"{trials:,} trials for each population and size."


def over_assays(title, values, worst=min):
    return [title, *shares([np.mean(values), np.median(values), worst(values)])]


def small(each, trials=400):
    cuts = np.array(each(real.held, [(name, real.CUTS, 400, trials) for name in assays()]))
    rows = [over_assays(f"{x} of 400 rows held", cuts[:, at, 0]) for at, x in enumerate(real.CUTS)]
    for size in (5, 10):
        cells = each(real.mean_of_small_groups, [(name, size, trials) for name in assays()])
        rows.append(
            over_assays(f"mean spearman of 30 groups of {size} held", [x.held for x in cells])
        )
    fooled = each(real.false_winners_by_nll, [(name, 100, trials) for name in assays()])
    rows.append(over_assays("false winner by nll on 100 rows", fooled, max))
    yield Table([f"over {len(assays())} assays", "mean", "median", "worst"], rows)
    yield f"{trials:,} trials for each assay."


def padding(each, trials=4):
    cells = np.array(each(real.in_groups_and_alone, [(name, trials) for name in assays()]))
    held, ratios = cells[..., 0].mean(axis=0), (cells[:, 0, :, 1] / cells[:, 1, :, 1]).mean(axis=0)
    rows = [[x, *shares(held[:, at]), f"{ratios[at]:.3f}"] for at, x in enumerate(real.PADDED)]
    yield Table(["metric", "held in groups", "held alone", "ratio of widths"], rows)
    yield f"{40 * trials} groups from each of {len(assays())} assays."


def tasks(each, trials=1000):
    cases = [(size, is_grouped, trials) for is_grouped in (False, True) for size in (5, 10, 30)]
    rows = [
        [f"{size} {'families, balanced' if is_grouped else 'assays'}", *shares(own)]
        for (size, is_grouped, _), own in zip(cases, each(boards.drawn_assays, cases), strict=True)
    ]
    yield Table(
        [
            "drawn",
            "mean held",
            "difference held",
            "best called worse",
            "any rank missed",
            "any worse of 6 equal",
        ],
        rows,
    )
    held = each(boards.sparse_endpoints, [(molecules, TRIALS) for molecules in (150, 600)])
    rows = [[f"{n} molecules", *shares(own)] for n, own in zip((150, 600), held, strict=True)]
    yield Table(["fixed tasks", "mae held", "spearman held", "difference of mae held"], rows)
    yield f"{trials:,} trials a cell, and {TRIALS:,} for fixed tasks."


def with_gaps(each, trials=1000):
    found = each(gaps.honesty, [(world, trials) for world in gaps.WORLDS])
    rows = [[world, *shares(own)] for world, own in zip(gaps.WORLDS, found, strict=True)]
    yield Table(["", "any winner", "all 15 differences held", "a relative skill held"], rows)
    yield f"{trials:,} trials a cell."


def bands(each):
    rows, sizes = [], [5, 10, 30]
    for landscape in campaigns.LANDSCAPES:
        cells = each(campaigns.bands_hold, [(landscape, seeds, TRIALS) for seeds in sizes])
        for at, metric in enumerate(campaigns.METRICS):
            rows.append([landscape, metric, *shares(own[at] for own in cells)])
    yield Table(["the whole curve is held", "metric", *(f"{n} seeds" for n in sizes)], rows)
    yield f"{TRIALS:,} trials a cell."


def strategies(each, trials=1000):
    sizes = [5, 10, 30]
    cells = each(campaigns.verdicts, [(seeds, trials) for seeds in sizes])
    rows = [[title, *shares(own[title] for own in cells)] for title in cells[0]]
    yield Table(["", *(f"{n} seeds" for n in sizes)], rows)
    yield f"{trials:,} trials a cell."


def landscapes(each, trials=1000):
    rows = [
        [title, *shares(each(campaigns.equal_on_tasks, [(n, is_fixed, trials) for n in (5, 15)]))]
        for title, is_fixed in (("new tasks", False), ("fixed tasks", True))
    ]
    yield Table(["any winner among 3 equal strategies", "5 tasks", "15 tasks"], rows)
    yield f"{trials:,} trials a cell."


def uneven_runs(each, trials=1000):
    found = each(runs.winners, [(world, trials) for world in runs.WORLDS])
    rows = [[world, *shares(own)] for world, own in zip(runs.WORLDS, found, strict=True)]
    yield Table(["a winner of 2 equal, on 4 fixed tasks", "leaderboard", "campaign"], rows)
    yield f"{trials:,} trials a cell."


_HELD = [
    "mean held",
    "hits held",
    "picks in their 90% ranges",
    "exchangeable",
    "withheld",
    "median width",
]


def _held(trials):
    trials = pd.DataFrame(trials)
    held = [trials[key].astype(float).mean() for key in ("mean", "hits", "picks")]
    bases = [(trials.basis == basis).mean() for basis in ("exchangeable", "withheld")]
    return [*shares(held + bases), f"{trials.width.median():.2f}"]


def next_batch(each, trials=100):
    cases = {
        f"{rows:,} rows, {k} picks": (rows, k, {}) for k in (96, 10) for rows in (100, 400, 1600)
    }
    for name, size in [("exploration", 1), ("max_per_cluster", 1), ("max_per_cluster", 3)]:
        cases[f"400 rows, 96 picks, {name}={size}"] = 400, 96, {name: size}
    cases["400 rows of other sites, 96 picks"] = 400, 96, {"by_site": True}
    rows = []
    for title, case in cases.items():
        found = each(batches.forecasts, [(name, *case, trials) for name in assays()])
        found = pd.DataFrame(chain.from_iterable(found))
        rows.append(
            [
                title,
                *_held(found),
                *shares([found["mean"].astype(float).groupby(found.assay).mean().min()]),
            ]
        )
    found = each(batches.alike_rows, [(is_known, 10 * trials) for is_known in (True, False)])
    for title, own in zip(("", "; the pool's are unknown"), found, strict=True):
        rows.append([f"30 clusters of 20 alike rows{title}", *_held(own), ""])
    yield Table(["validation", *_HELD, "mean held in the worst assay"], rows)
    yield f"{trials:,} splits of each of {len(assays())} assays; {10 * trials:,} of clusters."


def live_campaigns(each, seeds=10):
    cases = list(product(live.LANDSCAPES, live.SURROGATES, live.BATCHES, range(seeds)))
    found = pd.DataFrame(chain.from_iterable(each(live.campaign, cases)))
    declared = found[found.declared]
    parts = {"all": declared, "all, without --run": found[~found.declared]}
    for key in ("round", "surrogate", "batch", "landscape"):
        parts |= {f"{key} {name}": own for name, own in declared.groupby(key)}
    rows = [
        [title, *_held(own), f"{own.score.mean():.1f}", *shares([own.off.mean(), own.span.mean()])]
        for title, own in parts.items()
    ]
    more = ["mean interval score", "hits: off by, of the batch", "their range spans"]
    yield Table(["rounds", *_HELD, *more], rows)
    yield f"{len(declared):,} rounds."


def risks(each, trials=60):
    rows = []
    for model in hits.MODELS:
        found = each(hits.risks, [(name, model, trials) for name in assays()])
        means = pd.DataFrame(chain.from_iterable(found)).groupby("asked").mean()
        rows += [[model, asked, *shares(row)] for asked, row in means.iterrows()]
    yield Table(["predictions", "asked", "misses", "hits found", "pool kept", "empty lists"], rows)
    rows = []
    for which, k in product(["random", "worst"], [96, 10]):
        found = each(hits.given, [(name, which, k, trials) for name in assays()])
        rows.append([f"{k} {which}", *shares(pd.DataFrame(chain.from_iterable(found)).mean())])
    yield Table(["given picks", "mean held", "hits held"], rows)
    yield f"{trials:,} splits of each of {len(assays())} assays."


def criteria(each, trials=300):
    cases = list(product(hits.PROFILES, [False, True], [trials]))
    results = each(hits.criteria, cases)
    rows = []
    for (profile, is_sparse, _), (found, _) in zip(cases, results, strict=True):
        x = pd.DataFrame(found).mean()
        counts = [f"{x[name]:.1f}" for name in ("random", "hits", "said", "width")]
        kind = "sparse" if is_sparse else "complete"
        rows.append([", ".join(profile), kind, *counts, *shares([x.held, x.misses])])
    header = ["random", "hits of 24", "forecast", "its width", "held", "misses at fdr=0.4"]
    yield Table(["a hit", "validation", *header], rows)
    rows = []
    for title, parts in {"complete": results[::2], "sparse": results[1::2]}.items():
        chance, is_hit = np.vstack([chances for _, chances in parts]).T
        rows.append(
            [title, *shares(is_hit[abs(chance - x) < 0.05].mean() for x in (0.2, 0.5, 0.8))]
        )
    yield Table(["validation", "hits at a chance of 15–25%", "45–55%", "75–85%"], rows)
    yield f"{trials:,} splits a row."


def objectives(each, trials=500):
    cases = list(product([4, 8], [False, True], [trials]))
    found = shares(each(hits.equal_strategies, cases))
    yield Table(
        ["runs", "any winner, by measurements", "by cost"], [["4", *found[:2]], ["8", *found[2:]]]
    )
    yield f"{trials:,} trials a cell."


def ceilings(each, trials=1000):
    noises = ["equal", "unequal", "equal, 1 to 4 replicates", "unequal, 1 to 4 replicates"]
    cases = [(is_skewed, noise, trials) for is_skewed in (False, True) for noise in noises]
    rows = [
        ["skewed" if is_skewed else "normal", noise, *shares(own)]
        for (is_skewed, noise, _), own in zip(cases, each(batches.ceilings, cases), strict=True)
    ]
    yield Table(["targets", "noise", *batches.NOISY], rows)
    yield f"{trials:,} trials a cell."


def findings(each, trials=1000):
    sizes, rows = [50, 300, 5000], []
    for title, kind in {
        "independent": None,
        "clusters of 10": "clustered",
        "skewed errors": "skewed",
    }.items():
        results = each(faults.reported, [(kind, size, trials) for size in sizes])
        rows.append([title, *shares(other for _, other in results)])
    yield Table(["any finding on a sound model", *(f"{size:,} rows" for size in sizes)], rows)
    results = each(faults.reported, [(fault, 1000, trials) for fault in faults.FAULTS])
    rows = [[fault, *shares(own)] for fault, own in zip(faults.FAULTS, results, strict=True)]
    yield Table(["planted fault, 1,000 rows", "named", "another named"], rows)
    yield f"{trials:,} trials a cell."


def other_shapes(each, trials=1000):
    sizes, rows = [50, 300, 2000], []
    for family in shapes.FAMILIES:
        found = np.array(each(shapes.accused, [(family, size, trials) for size in sizes]))
        rows.append([family, *shares([*found[:, 0], found[:, 1].mean()])])
    yield Table(["any finding", *(f"{size:,} rows" for size in sizes), "ece above its range"], rows)
    yield f"{trials:,} trials a cell."


def where_it_fails(each, trials=1000):
    cases = {
        "nothing varies": (1, 1),
        "nothing varies, 50 clusters": (10, 1),
        "the error doubles along one": (1, 2),
    }
    found = each(shapes.named, [(*case, trials) for case in cases.values()])
    rows = [[title, *shares(own)] for title, own in zip(cases, found, strict=True)]
    yield Table(["500 rows, 50 columns", "that one is named", "another is named"], rows)
    yield f"{trials:,} trials a cell."


_FEW = {"22 rows": (["rmse", "mae"], 22, 1), "50 rows": (["rmse", "mae"], 50, 1)}


def of_vectors(each, trials=1000):
    cases = [(metric, trials) for metric in ("rmse", "distance")]
    names = [f"{what}: {x}" for what in ("12 correlated components", "forces") for x, _ in cases]
    found = [*each(vectors.correlated, cases), *each(vectors.forces, cases)]
    yield _table(["errors and metric", "held", "false winners"], names, found)
    yield f"{trials:,} trials a cell."
    share = shares([vectors.dependence_found(200)])[0]
    yield f"In 200 trials, the variogram score finds the right dependence in {share}."


SECTIONS = {
    "vectors": of_vectors,
    "defaults": partial(held, {"200 rows": (coverage.DEFAULT, 200, 1)}),
    "few": partial(held, _FEW | {"40 clusters of 10": (["rmse"], 400, 10)}),
    "others": partial(held, {"1,000 rows": (coverage.OTHERS, 1000, 1)}, trials=1000),
    "switch": switch,
    "units": units,
    "winners": winners,
    "tails": tails,
    "small": small,
    "padding": padding,
    "seeds": partial(designs, structured.SEEDS),
    "folds": partial(designs, structured.FOLDS),
    "time": partial(designs, [case for case in structured.TIME if case.startswith("AR")]),
    "cycles": partial(designs, [case for case in structured.TIME if not case.startswith("AR")]),
    "price": price,
    "power": power,
    "ranks": ranks,
    "looking": looking,
    "settling": settling,
    "inferring": undeclared_verdicts,
    "needless": needless,
    "assays": undeclared_in_assays,
    "noticing": noticing,
    "grid": every_design,
    "uneven": uneven,
    "searching": by_search,
    "tasks": tasks,
    "gaps": with_gaps,
    "bands": bands,
    "strategies": strategies,
    "landscapes": landscapes,
    "runs": uneven_runs,
    "batches": next_batch,
    "live": live_campaigns,
    "risks": risks,
    "criteria": criteria,
    "objectives": objectives,
    "ceilings": ceilings,
    "findings": findings,
    "shapes": other_shapes,
    "where": where_it_fails,
}
