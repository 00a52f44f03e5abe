"""The page for a batch of picks."""

from functools import partial

from calipers.reporting import charts, outline
from calipers.reporting.outline import Download, Page, Part, Plot, Section
from calipers.results.document import as_csv
from calipers.results.selection import Selection


def page_of(selection: Selection) -> Page:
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
