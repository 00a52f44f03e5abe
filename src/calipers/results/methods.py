"""The sentences of a methods paragraph. Each is chosen by what a result recorded of its making."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from calipers.errors import counted
from calipers.inference import chances, contrasts, forecast, intervals
from calipers.inference.chance import FOLD_VARIANCE, SKEW_OVER_TIME
from calipers.inference.design import TRANSFORMED_UNITS
from calipers.results.cells import percent
from calipers.results.document import every, names
from calipers.results.references import REFERENCES
from calipers.results.rows import Score
from calipers.results.wording import Worded, filled

Settings: TypeAlias = Mapping[str, Any]
# What was done to the data, by the code of its note. A note itself speaks to the user, of flags.
_OF_THE_DATA = {
    "filtered": "Of {rows:row}, a subset of {kept:,} was analysed.",
    "dropped": "Incomplete rows ({count:,}) were left out.",
    "dropped_from_stream": "Rows that were incomplete or had weight 0 ({count:,}) were left out.",
    "weightless": "Rows of weight 0 ({count:,}) were left out.",
    "unmatched": "Ids that were not in every file ({count:,}) were left out.",
    "unmeasured": "Targets that were not measured ({count:,}) were left out.",
    "gaps_dropped": "Rows that some ranked model lacked ({count:,}) were left out for all.",
    "no_past": "Rows of series whose past was {why} ({count:,}) were left out.",
    "lost_models": "That left nothing of {names:every}.",
    "lost_tasks": "That left nothing of {names:every}.",
    "transformed": "Values were scored on the scale {scales}.",
    "censored": "Censored measurements ({below:,} below a limit and {above:,} above one) were "
    "{treatment}.",
    "exact_rows": "Only the {count:exact row} were used for {metrics}.",
    "nonfinite_queries": "Non-finite predictions ({count:,}) were left out of the errors.",
    "infinite_scores": "Infinite scores ({count:,}) were taken as missing.",
    "tiny_groups": "The mean of groups left out {groups:group} with too few rows.",
    "independent": "No dependence among the rows was inferred beyond the design.",
    "not_sequential": "No sequential intervals could be given for runs or a time series.",
    "inferred_id": "{evidence}, so {count:,} distinct items were taken as the sample.",
    "inferred_run": "{evidence}, so {count:run} were allowed for.",
    "inferred_cluster": "{evidence}, so the rows were grouped into {count:cluster}.",
    "inferred_time": "{evidence}, so a variance that is robust to serial correlation was used.",
}
# How a paper names a metric. The others go by their keys.
_METRICS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "r2": "R²",
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
    "kendall": "Kendall's tau",
    "nll": "the negative log-likelihood",
    "crps": "CRPS",
    "ece": "ECE",
    "wis": "the weighted interval score",
    "residual_spearman": "the rank correlation of absolute error with predicted spread",
    "coverage": "the coverage of the {} prediction intervals",
    "interval_width": "the mean width of the {} prediction intervals",
    "interval_score": "the interval score at {}",
    "value": "the given score",
}
_ECE = (
    "ECE is the mean absolute difference between the coverage of central prediction intervals and "
    "their level, over 100 even levels from 0 to 1 (Chung et al., 2021)."
)
_MOST_LABELS = 12
_EVIDENCE = {
    "seen_repeats": 'Each "{column}" recurred with the same target',
    "seen_equal_targets": "The same targets recurred",
    "seen_runs": "The predictions came from several trainings, by {columns:names}",
    "seen_stacks": "The rows were one list of targets several times over",
    "seen_clusters": 'Errors were correlated among rows of the same "{column}" (by an F test)',
    "seen_sites": 'Errors were correlated among the variants in "{column}" that share a position '
    "(by an F test)",
    "seen_time": 'Errors were correlated between neighbours in "{column}"',
    "seen_order": "Errors were correlated between adjacent rows, in the order of the file",
}

_INFLUENCES = (
    "Standard errors (SE) came from each row's influence u on the metric (the infinitesimal "
    "jackknife; Efron and Tibshirani, 1993). For a mean of n losses, u = (loss − mean)/n, and for "
    "the root of such a mean this was divided by twice the root."
)
_SUMMED = (
    "Influences were summed within each of the {n:,} {unit}s, which were taken as independent, and "
    "u then stands for those sums."
)
_EVEN = "The variance was SE² = {n:,}/{free:,}·Σu², on {free:,} degrees of freedom."
_UNEVEN = (
    "As the {unit}s were unequal, the variance was SE² = {factor:.4f}·Σu², on {freedom:.2f} "
    "degrees of freedom (Bell and McCaffrey, 2002; Imbens and Kolesár, 2016)."
)
_DESIGNS = {
    "rows": "Rows were taken as independent.",
    "ids": _SUMMED,
    "clusters": _SUMMED,
    "runs": _SUMMED,
    "crossed": "Influences were clustered in two ways, by cluster and by id (Cameron et al., "
    "2011).",
    "time": "Influences were summed by step. With the steps at places x from 0 to 1, their "
    "variance was the mean of (√2·Σu·cos(πjx))² over j = 1…B, on B degrees of freedom (Lazarus et "
    "al., 2018). It was raised by 1 + τ/T, for T steps and the errors' autocorrelation time τ = "
    "{error_time:.2f}. The skew γ below was multiplied by "
    f"{SKEW_OVER_TIME}·max(SE/√Σu², 1), and kept within ±1.",
}
# By the first part of a score's `method`.
_INTERVALS = {
    "t": "the value ± t·SE, with t Student's quantile. The end on the side of the skew γ = "
    "Σu³/(Σu²)^1.5 was moved out by a further |γ|(2t² + 1)/6·SE, a one-sided use of Johnson's "
    "correction (Johnson, 1978)",
    "studentised": "bootstrap-t intervals from {resamples:,} resamples (Efron and Tibshirani, "
    "1993), with equal tails and neither side shorter than t·SE",
    "bootstrap": "symmetric bootstrap intervals from {resamples:,} resamples, widened by the "
    "ratio of t to z",
    "wilson": "Wilson intervals (Wilson, 1927)",
    "distance bound": "the value ± a bootstrap bound ({resamples:,} resamples) on the distance "
    "between the observed and the true coverage curve",
}
# By its other parts.
_DETAILS = {
    "log scale": "For {} this was done on the log of the distance from the bound, and transformed "
    "back.",
    "Fisher scale": "For {} this was done on Fisher's z scale, and transformed back.",
    "effective n": "For a share p, such as {}, the sample size was the effective one, min(n, p(1 − "
    "p)/Σu²) (Korn and Graubard, 1998). Unless the rows were independent, the normal quantile was "
    "replaced by t·SE/√Σu².",
    "raised for heavy tails": "For {}, where the losses had heavy tails, the upper end was raised "
    f"by {intervals.TAIL_ALLOWANCE}·h·min(√(m/100), 100/m)·q·value. Here m is the degrees of "
    "freedom plus 1, q is ½ for RMSE and otherwise 1, and h is log(CV/√2) − "
    f"{intervals.CHANCE_HEAVINESS} for CV = √(m·Σu²)/(q·value), kept between 0 and "
    f"{intervals.MOST_HEAVINESS}.",
}
_CORRECTIONS = {
    "max-T": "step-down max-T (Romano and Wolf, 2005), on normal draws with the tests' correlation "
    "in the place of their bootstrap",
    "Holm": "Holm's method (Holm, 1979)",
    "Bonferroni": "Bonferroni's rule, between pairs that share different data",
}


CHOSEN = (
    "To correct the winner's score for its selection, errors ε were drawn from a normal with the "
    "estimates' covariance. The winner was picked on the estimates + ε and scored on the estimates "
    "− ε, a Gaussian analogue of bootstrap bias correction (Tsamardinos et al., 2018)."
)
_SHARED = (
    "The {} that the tasks share were a crossed random factor: the variance of its R levels' means "
    "over the tasks, less 1 − 1/R of the part that their interaction with the tasks explains, was "
    "added where positive, on R − 1 degrees of freedom. The squared half-widths were added."
)
_INFERRED = "This was inferred from the data. It affects the uncertainty, and no point estimate."


def paragraph(
    sentences: Iterable[str], notes: Iterable[str], version: str, settings: Settings
) -> str:
    """The first of the `sentences` says what was analysed. What was done to the data follows it."""
    first, *others = sentences
    said = (x for x in notes if isinstance(x, Worded) and x.code in _OF_THE_DATA)
    data = sorted(said, key=lambda note: note.code.startswith("inferred"))
    seed = f", with seed {settings['seed']} for its own random draws" if "seed" in settings else ""
    text = " ".join(
        [
            *_of_suite(settings.get("suite")),
            first,
            *_of_runs(settings.get("runs", {})),
            *map(_for_a_paper, data),
            *[_INFERRED] * any(note.code.startswith("inferred") for note in data),
            *others,
            f"The analysis used calipers {version}{seed}.",
        ]
    )
    cited = [full for short, full in REFERENCES.items() if short in text]
    return "\n".join([text, *(["", "References"] if cited else []), *cited]) + "\n"


def _for_a_paper(note: Worded) -> str:
    fields = dict(note.fields)
    if seen := fields.get("evidence"):
        fields["evidence"] = filled(_EVIDENCE[seen.code], seen.fields)
    return filled(_OF_THE_DATA[note.code], fields)


def _of_runs(runs: Mapping[str, list[str]]) -> Iterator[str]:
    for column, labels in runs.items():
        which = every(labels) if len(labels) <= _MOST_LABELS else f"{labels[0]} to {labels[-1]}"
        yield f'The runs had {counted(len(labels), "value")} of "{column}" ({which}).'


def metric_names(keys: Iterable[str]) -> str:
    def name(key: str) -> str:
        stem, _, level = key.rpartition("_")
        if "{}" in _METRICS.get(stem, "") and level.startswith("0."):
            return _METRICS[stem].format(percent(float(level)))
        return key if "{}" in _METRICS.get(key, "") else _METRICS.get(key, key)

    return every(map(name, keys))


def _of_suite(suite: Mapping[str, str] | None) -> Iterator[str]:
    if suite:
        yield (
            f'The models were run over the suite "{suite["name"]}", with the {suite["view"]} view '
            f"of each episode. dir_acc scored the sign of the {suite['dir_target']}."
        )


def of_scores(rows: Sequence[Score], scope: str, settings: Settings) -> Iterator[str]:
    leading = [row for row in rows if row.scope == scope]
    models = {row.model for row in rows}
    groups = {row.group for row in rows} - {None}
    sizes = sorted({row.n for row in leading if row.metric == leading[0].metric})
    text = f"{len(models):,} models were" if len(models) > 1 else "The model was"
    text += " scored by "
    text += f"{metric_names(row.metric for row in rows)}, on "
    text += f"{sizes[0]:,} to " if sizes[1:] else ""
    noun = "cell" if "n_components" in settings else "row"
    text += counted(sizes[-1], f"weighted {noun}" if settings.get("weighted") else noun)
    if "n_vectors" in settings:
        text += f" of {counted(settings['n_vectors'], 'row')}, each row's cells varying together"
    if groups:
        column = settings.get("columns", {}).get("by")
        text += f", {'pooled and ' if scope == 'pooled' else ''}in each of "
        text += counted(len(groups), "group") + (f' by "{column}"' if column else "")
    yield f"{text}."
    yield from ["The mean of the groups counted each once, and took them as fixed."] * bool(groups)
    yield from [_ECE] * any(row.metric == "ece" for row in rows)
    if not settings["n_resamples"]:
        yield "No intervals were computed."
        return
    yield _level(settings)
    yield from of_design(settings)
    parts: dict[str, dict[str, list[str]]] = {}
    for row in leading:
        for part in row.method.split(", ") if row.method else ():
            parts.setdefault(part, {}).setdefault(row.metric, []).append(row.model)

    def where(part: str) -> str:
        """The metrics that a method served, each with its models unless it served all."""
        return every(
            metric_names([key]) + ("" if len(some) == len(models) else f" (of {names(some)})")
            for key, some in parts[part].items()
        )

    if cosines := [f"{x.split()[0]} for {where(x)}" for x in parts if x.endswith("cosines")]:
        yield f"B was {every(cosines)}."
    for part in filter(parts.__contains__, _INTERVALS):
        how = _INTERVALS[part].format(resamples=settings["n_resamples"])
        yield f"For {where(part)} we used {how}."
    yield from (text.format(where(part)) for part, text in _DETAILS.items() if part in parts)
    if any(row.group and (row.method or "").startswith("studentised") for row in rows):
        yield (
            "In groups of few or skewed rows, means of losses had bootstrap-t intervals (Efron and "
            "Tibshirani, 1993)."
        )
    if settings.get("sequential"):
        yield (
            "Each interval was widened to an asymptotic confidence sequence, tightest at "
            f"{settings['sequential']:,} units (Waudby-Smith et al., 2024)."
        )


def _level(settings: Settings) -> str:
    covers = f" {settings['covers']}" if settings.get("covers") else ""
    covers = covers.replace(", not retraining", ", and leave out the variation from retraining")
    return f"Intervals are {percent(settings['confidence_level'])} confidence intervals{covers}."


def of_design(settings: Settings) -> Iterator[str]:
    design = settings["design"]
    yield _INFLUENCES
    if settings.get("streamed"):
        yield (
            "Rows, or whole clusters, were dealt at random into 256 buckets, which stood for them."
        )
    else:
        yield _DESIGNS.get(design["kind"], _SUMMED).format(n=design["units"], **design)
    if design.get("crossed"):
        yield (
            "Clusters or ids that recurred over time were a second way of clustering (Cameron et "
            "al., 2011)."
        )
    if "factor" in design:
        yield _UNEVEN.format(**design)
    elif design["kind"] not in ("time", "crossed"):
        yield _EVEN.format(n=design["units"], free=design["units"] - 1)
    if design["runs"] < 2:
        yield from _of_draws(design["drawn"])
        return
    yield (
        "Values and influences were computed in each run, and averaged over runs. For retraining, "
        "the variance max(s²/R − (1 − 1/R)·N, 0) was added, on R − 1 degrees of freedom. Here s² "
        "is the variance of the R runs' values, and N, the part of s²/R that the rows explain, is "
        "the sum over runs and units of the squared departures of u from its mean over runs, "
        "divided by R(R − 1). The two squared half-widths, each with its own t, were added. From "
        "here on, t is their root over the total SE, and the skew γ is scaled by the rows' share "
        "of the variance to the power 1.5."
    )
    if design["drawn"]:
        yield (
            f"The runs were {design['drawn']}, and R counts the draws, each as the mean of its "
            f"runs."
        )
    if design["folds"]:
        factor = "a factor of up to" if design["resplit"] else "a factor of"
        measured = ", measured from the repeats" if design["resplit"] else ""
        yield (
            f"As folds train on each other's rows (Bengio and Grandvalet, 2004), the rows' "
            f"variance was raised by {factor} {FOLD_VARIANCE}{measured}."
        )


def _of_draws(drawn: str | None) -> Iterator[str]:
    if drawn:
        yield (
            f"The runs were {drawn}. Each of those was a way of clustering (Cameron et al., 2011): "
            "the variance over its draws, less that over single runs, was added where positive. "
            "The squared half-widths, each with its own t, were added."
        )


def of_tests(settings: Settings, unit: str | None = None, noun: str = "model") -> Iterator[str]:
    """`unit` is what a plain paired t-test pairs, if that was the test."""
    if not (corrections := settings.get("corrections")):
        return
    who = (
        f"Each {noun} was compared with {settings['baseline']}"
        if settings["baseline"]
        else "All pairs were compared"
    )
    if unit:
        of_ranks = " of their ranks" * (settings.get("aggregate") == "rank")
        yield f"{who} by a two-sided paired t-test{of_ranks} over {unit}s."
    else:
        over_time = " (Diebold and Mariano, 1995)" if settings["design"]["kind"] == "time" else ""
        yield (
            f"{who} by a two-sided t-test of the differences of their influences{over_time}, with "
            f"the same variance estimator. For unbounded metrics γ was taken "
            f"{contrasts.SKEW_FACTOR} times. On up to {TRANSFORMED_UNITS} units, RMSE "
            f"was tested on its square, and a metric with a transformed scale on that scale."
        )
    if used := [text for name, text in _CORRECTIONS.items() if name in corrections]:
        yield (
            "The differences' p-values and intervals were corrected for the number of pairs by "
            f"{every(used)}."
        )
    else:
        yield "With one pair, no correction was needed."
    level = percent(round(1 - settings["confidence_level"], 12))
    if "groups" in corrections:
        yield "Verdicts within groups were also corrected for their number, by Bonferroni's rule."
    across = ", with no correction across metrics" * (len(settings["better"]) > 1)
    yield f"A difference was called significant at {level}{across}."
    if settings.get("uneven_runs"):
        yield (
            "Where one model of a pair had fewer runs, its variance was raised to that moderated "
            "towards the other's, on two more degrees of freedom (Smyth, 2004)."
        )
    if margins := settings.get("margin"):
        sizes = every(f"{size} in {key}" for key, size in margins.items())
        yield f"A difference whose interval lay within {sizes} was called equivalent."
    if settings.get("pairwise"):
        yield (
            "Each pair was judged on the data that both have, and the order is by relative skill "
            "(Cramer et al., 2022)."
        )


def of_leaderboard(
    models: int,
    lacking: Sequence[str],
    metrics: Sequence[str],
    sizes: Sequence[int],
    settings: Settings,
) -> Iterator[str]:
    """`sizes` are the numbers of rows, or of scores, that each model has on each task."""
    tasks, families, kinds = (settings[f"n_{x}"] for x in ("tasks", "families", "kinds"))
    mean = "mean over the tasks"
    if settings["aggregate"] == "rank":
        mean = "mean rank, where 1 is best and ties are averaged (Demšar, 2006)"
    if settings["aggregate"] == "geometric":
        mean = "geometric mean over the tasks, on whose log scale all intervals and tests were made"
        mean += "" if settings.get("pairwise") else f", of the ratios to {settings['baseline']}"
    yield (
        f"We compared {counted(models, 'model')} by {metric_names(metrics)} on "
        f"{counted(tasks, 'task')}, and report each one's {mean}."
    )
    if lacking:
        yield f"Left out of the ranking, for lack of some tasks: {every(lacking)}."
    size = f"{min(sizes):,} to " * (min(sizes) < max(sizes))
    if "scores_from" not in settings:
        yield f"Each task was scored on its own, on {size}{counted(max(sizes), 'row')}."
        yield from [_ECE] * ("ece" in metrics)
    elif max(sizes) > 1:
        yield f"A model's score on a task was the mean of {size}{counted(max(sizes), 'score')}."
    if families < tasks:
        yield f"Tasks were first averaged within {families:,} families, which were the units."
    if kinds > 1:
        yield (
            f"Each of {kinds:,} kinds of task counted equally, as a stratum if each had five units."
        )
    if not settings["n_resamples"]:
        yield "No intervals were computed."
        return
    yield _level(settings)
    if settings["fixed_tasks"]:
        yield from of_design(settings)
        yield f"They were {_INTERVALS['t']}, or from the bootstrap for a metric without influences."
    elif families == tasks and kinds == 1:
        what = "ranks" if settings["aggregate"] == "rank" else "scores"
        yield (
            f"They were the mean ± t·s/√{tasks}, with s the standard deviation of a model's {what} "
            f"over the tasks, on {tasks - 1:,} degrees of freedom."
        )
    else:
        yield (
            "They were t intervals with a cluster-robust variance, on Satterthwaite's degrees of "
            "freedom (Satterthwaite, 1946)."
        )
    if overlap := settings.get("overlap"):
        yield (
            "As the tasks were folds, which train on each other's rows, the variance was "
            f"multiplied by {overlap:.3g} (Nadeau and Bengio, 2003)."
        )
    if "shared" in settings:
        yield _SHARED.format(settings["shared"])
    yield from of_tests(settings, None if settings["fixed_tasks"] else "task")
    if settings["corrections"]:
        yield (
            "A model's place ranges from just below all that significantly beat it to just above "
            "all that it significantly beats (Mogstad et al., 2024)."
        )


def of_campaign(size: str, metrics: Iterable[str], settings: Settings) -> Iterator[str]:
    unit = "task" if settings.get("n_tasks") and not settings["fixed_tasks"] else "run"
    yield f"The campaign had {size}."
    yield (
        f"Each run's curve of {metric_names(metrics)} was summarised by its final value, its mean "
        "over the rounds and its change."
    )
    if cost := settings.get("cost"):
        yield f'Curves were compared at equal totals of "{cost}", by linear interpolation.'
    if not (settings["n_resamples"] and settings["covers"]):
        yield "No intervals were computed."
        return
    yield _level(settings)
    yield (
        f"They were t intervals over {unit}s. A curve's band holds for all of its rounds at once, "
        "by the tube formula (Hotelling, 1939). The range for the budget needed to "
        "match a baseline comes from a paired t-test at each round."
    )
    yield from _of_draws(settings.get("drawn"))
    if "shared" in settings:
        yield _SHARED.format(settings["shared"])
    yield from of_tests(settings, unit, "strategy")


def of_forecast(basis: str | None, goal: str | None, settings: Settings) -> Iterator[str]:
    """`goal` is what a hit does, if hits were forecast."""
    if basis == "withheld":
        yield "No forecast was made, as the validation could not speak for the pool."
        return
    rows = counted(settings["n_validation"], "validation row")
    has_several = len(settings.get("criteria", ())) > 1
    has_mean = settings["k"] and not has_several
    if has_mean:
        yield (
            f"Their mean was forecast from {rows}, by a least-squares line through those that were "
            f"predicted like the picks. The {percent(settings['confidence_level'])} prediction "
            "interval used HC3 errors (MacKinnon and White, 1985), and allowed for any clusters. "
            f"Each pick's {percent(settings['level'])} range is conformal (Vovk, 2012), from the "
            "line's leave-one-out errors."
        )
    if basis == "shifted" and has_mean:
        yield (
            "As the pool may be unlike the validation, the interval was widened to span that line, "
            "a line through all rows, and the model's own forecast if that was on the targets' "
            f"scale, with a shared error of {forecast.SHARED_ERROR} of the residual variance at "
            "each end."
        )
    if goal:
        product = (
            f" The product of the criteria's curves, cross-fitted in {chances.FOLDS} folds,"
            if has_several
            else " The curve"
        )
        shift = f", and with a further standard deviation of {chances.SHIFT_ERROR:g} for the shift"
        yield (
            f"Hits {goal}. The chance of meeting a criterion was a logistic curve on the normal "
            f"scores of the predictions' ranks, fitted to those of the {rows} that measured it."
            f"{product} was calibrated by a piecewise linear logistic regression (Platt, 1999). "
            "The number of hits was forecast as a binomial, with that fit's error shared by all "
            f"picks on the logit scale{shift * (basis == 'shifted')}."
        )
    if fdr := settings.get("fdr"):
        yield (
            "The list was cut by Benjamini and Hochberg's rule on conformal p-values, at a false "
            f"discovery rate of {percent(fdr)} (Jin and Candès, 2023)."
        )
    if recall := settings.get("recall"):
        yield (
            f"The list was cut at the conformal {percent(round(1 - recall, 12))} quantile of the "
            "validation's hits (Vovk, 2012)."
        )
