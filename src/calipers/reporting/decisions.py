"""The page for any result, from what it stores."""

from functools import partial

from calipers.errors import InputError
from calipers.metrics import selection as of_targets
from calipers.metrics.lookup import by_key
from calipers.reporting import boards, charts, outline
from calipers.reporting.outline import About, Download, Page, Part, Plot, Section
from calipers.results.campaign import Campaign
from calipers.results.cells import with_interval
from calipers.results.document import as_csv
from calipers.results.leaderboard import Leaderboard
from calipers.results.result import Shown
from calipers.results.rows import DOUBTS, shortfall
from calipers.results.score_tables import group_tables, leading_scope, opening, score_tables
from calipers.results.scores import Comparison, Scores
from calipers.results.selection import Selection

_MOST_DRAWN = 100


def page_of(result: Shown) -> Page:
    match result:
        case Leaderboard():
            return boards.page_of(result)
        case Campaign():
            return _campaign(result)
        case Selection():
            return _selection(result)
        case Scores():
            return _scores(result, None)
        case Comparison():
            return _scores(result.scores, result)
    first, *others = result._blocks()
    sections = [Section("The details", [*others]), outline.methods_of(result)]
    return Page("A fix for the error bars", [Section("What does it do?", [first])], [], sections)


def comparison_parts(comparison: Comparison) -> list[Section]:
    standings = comparison._standings()
    tables: list[Part] = [*standings.tables(roomy=True)]
    plots = outline.ranking_plots(standings.lead.ranking, set(standings.lead.models("worse")))
    reading = [
        *outline.marks_of(tables, comparison._bold()),
        *outline.how_to_read(standings.lead, "row"),
    ]
    return [
        Section("Is one model really better?", [*tables, *reading, plots]),
        Section("Set two against each other", outline.picker([standings.lead, *standings.others])),
    ]


def glossary(scores: Scores) -> Section:
    meanings: list[Part] = [
        f"{key}: {x.meaning}" for key, x in scores._metrics.items() if x.meaning
    ]
    return Section("What the metrics mean", meanings)


def _scores(scores: Scores, comparison: Comparison | None) -> Page:
    """The page for stored scores. Without the rows, it has no plots of them and no worst misses."""
    leading = [row for row in scores if row.scope == leading_scope(scores.rows)]
    first, better = scores._of_metric(None)
    first.sort(key=lambda row: shortfall(row.value, better))
    figures = {x.model: f"{x.metric} {with_interval(x.value, x.low, x.high)}" for x in first}
    sections = [Section("The scores", [*score_tables(leading, scores.settings)])]
    answer = f"It has {figures[first[0].model]}."
    if comparison is not None:
        answer = comparison._standing().sentence()
        sections = comparison_parts(comparison) + sections
    elif first[1:]:
        answer = "These models were scored, and not tested against each other."
        sections[0].parts.append(outline.ranking_plots(first, None))
    doubts = [x for x in scores.findings if x.code in DOUBTS]
    each = list[Part]()
    for model in dict.fromkeys([*figures, *(row.model for row in scores)]):
        groups = [row for row in scores if row.model == model and row.scope != "pooled"]
        parts: list[Part] = [x for x in scores.findings if x.model == model and x not in doubts]
        parts += group_tables(groups, scores.settings) if groups else []
        if first[1:]:
            parts = [
                About(
                    model,
                    figures.get(model, ""),
                    [
                        *score_tables([x for x in leading if x.model == model], scores.settings),
                        *parts,
                    ],
                )
            ]
        each += parts
    sections += [
        Section("Each model" if first[1:] else "In detail", each),
        glossary(scores),
        outline.methods_of(comparison or scores),
    ]
    notes = [*opening(scores.rows, scores.settings), *scores.notes]
    return Page(
        "Scores",
        [Section("Which model?" if first[1:] else "How good is it?", [answer, *doubts])],
        notes,
        sections,
    )


def _campaign(campaign: Campaign) -> Page:
    has_bands = any(row.low is not None for row in campaign)
    plots = [
        Plot(
            partial(charts.curves, campaign, key),
            f"{key}, as the mean over runs.{_band(key) * has_bands}",
        )
        for key in campaign._metrics
        if campaign._points(key)
    ]
    key = campaign._metrics[0]
    plots += [
        Plot(partial(charts.curves, campaign, key, task=task), f"{key} on {task}.", (3.4, 2.9))
        for task in campaign._tasks[:_MOST_DRAWN]
        if campaign._points(key, task)
    ]
    question = "Which strategy?" if campaign.pairs else "How did it go?"
    doubts = [finding for finding in campaign.findings if finding.code in DOUBTS]
    answers = [Section(question, [campaign._verdict(), *_meaning(campaign, key), *doubts])]
    if savings := campaign._savings():
        answers.append(Section("How many experiments does it save?", [" ".join(savings)]))
    if faults := [finding for finding in campaign.findings if finding not in doubts]:
        answers.append(Section("Can the surrogate still be trusted?", [*faults]))
    tables: list[Part] = [*campaign._tables(True)]
    standings = [
        campaign._standing(x) for x in campaign._metrics if campaign._summaries(x, "final")
    ]
    unit = "task" if campaign._tasks and not campaign.settings["fixed_tasks"] else "run"
    reading = [text for other in campaign._metrics[1:] for text in _meaning(campaign, other)]
    sections = [
        Section("The curves", [plots]),
        Section("The figures", [*tables, *outline.marks_of(tables, campaign._bold())]),
        Section(
            "Set two against each other",
            outline.picker(standings, "the final {}") if standings else [],
        ),
        Section("Each strategy", _strategies(campaign) if campaign._pairs(key, "final") else []),
        Section(
            "How to read it",
            [*(outline.how_to_read(standings[0], unit) if standings else []), *reading],
        ),
        outline.methods_of(campaign),
    ]
    return Page("Campaign", answers, [campaign._opening(), *campaign.notes], sections)


def _band(key: str) -> str:
    if of_targets.top_k_max.from_key(key):
        return " Its bands are a rough guide only, as one rare find can move it."
    return " Each band holds for all of its rounds at once."


def _meaning(campaign: Campaign, key: str) -> list[Part]:
    """What a campaign's metric means. Nothing is said of a value that the user logged."""
    try:
        metric = by_key(key)
        best = "highest" if campaign.settings.get("maximize", True) else "lowest"
    except InputError:
        return []
    meaning = {
        of_targets.top_k_mean.name: f"the mean of the {metric.parameters.get('k')} {best} values "
        f"measured so far.",
        of_targets.top_k_max.name: f"the {best} value measured so far.",
        of_targets.hit_rate.name: f"the share of the experiments so far that reached "
        f"{metric.parameters.get('threshold')}.",
    }.get(metric.name)
    return [f"{key} is {meaning}" if meaning else f"{key}, in each round: {metric.summary}"]


def _strategies(campaign: Campaign) -> list[Part]:
    parts: list[Part] = []
    for model in (entry.model for entry in campaign._standing().ranking):
        sentences: list[Part] = [
            f"{'Over all tasks' if campaign._tasks else 'Over its runs'}, its final {x.metric} is "
            f"{with_interval(x.value, x.low, x.high)}."
            if x.task is None
            else f"On {x.task} its final {x.metric} is {with_interval(x.value, x.low, x.high)}."
            for x in campaign.summaries
            if (x.model, x.summary) == (model, "final")
        ]
        parts.append(
            About(
                model,
                campaign._standing().word(model),
                sentences + [x for x in campaign.findings if x.model == model],
            )
        )
    return parts


def _selection(selection: Selection) -> Page:
    verdict = selection._verdict() or ["Without a forecast, only their order is known."]
    table = as_csv([vars(pick) for pick in selection])
    parts: list[Part] = [
        Download("Save the picks as CSV", "picks.csv", table),
        *selection._tables(roomy=True)[1:],
    ]
    if selection.rows[0].low is not None:
        caption = "What each pick may measure, allowing for its having been picked."
        parts.insert(0, [Plot(partial(charts.picks, selection), caption, (5.4, 3.2))])
    verdict[0] = (
        f"{len(selection):,} of {selection.settings['n_pool']:,} "
        f"{'was' if len(selection) == 1 else 'were'} picked. {verdict[0]}"
    )
    answers = [Section("What will the picks give?", [*verdict, *selection._basis()])]
    answers += [Section("What did they give?", [text]) for text in selection._checked()]
    notes = [selection._opening(), *selection.notes]
    return Page(
        "The next batch",
        answers,
        notes,
        [Section("The picks", parts), outline.methods_of(selection)],
    )
