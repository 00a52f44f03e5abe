"""Captioned tables as LaTeX. They need the package booktabs, and a long one longtable too."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from statistics import median_high

from calipers.errors import warn
from calipers.results.cells import Cell, Figure, format_estimate, number, text_of
from calipers.results.document import arrow, columns_of_panels, printable
from calipers.results.paper import Captioned

# What fits a page of the class article in \small: characters across, those of a name, and lines.
_WIDTH = 74
_NAME_WIDTH = 32
_LINES = 38
_SPELLED = {x: f"\\{x}" for x in "&%_#${}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
# In any font encoding, pdflatex sets these, and Latin letters with one of these accents.
_KNOWN = "ßøØæÆœŒłŁı×±°µ¹²³·–—‘’“”…§©®€£"  # noqa: RUF001
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_GREEK = re.compile(
    r"GREEK (?:SMALL LETTER (?!OMICRON)|CAPITAL LETTER "
    r"(?=GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA))([A-Z]+)"
)


def escaped(text: str) -> str:
    spelled = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    return re.sub(r"-(?=-)", "-{}", spelled)


def _character(character: str) -> str:
    if character in _SPELLED or character.isascii() or character in _KNOWN:
        return _SPELLED.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if character < "\u0180" and len(parts) == 2 and parts[0].isascii() and parts[1] in _ACCENTS:
        return character
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        name = greek[1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if character.isupper() else name.lower()}$"
    warn(f'pdflatex has no "{character}", so the table gives its number, U+{ord(character):04X}.')
    return f"{{[U+{ord(character):04X}]}}"


def as_latex(tables: Iterable[Captioned], comments: Iterable[str]) -> str:
    body = "\n".join(map(_table, tables))
    packages = "booktabs,longtable" if r"\begin{longtable}" in body else "booktabs"
    lines = [
        rf"Needs \usepackage{{{packages}}}",
        *(printable(x).replace("^^", "^ ^") for x in comments),
    ]
    return "".join(f"% {line}\n" for line in lines) + body


class _Column:
    """One column of a table.

    Its figures share their decimals, and their intervals are a column of their own.
    """

    def __init__(self, title: str, cells: Sequence[Cell]) -> None:
        figures = [
            x for x in cells if isinstance(x, Figure) and x.form != "rank" and x.value is not None
        ]
        shown = [format_estimate(x.value or 0, x.low, x.high)[0] for x in figures]
        decimals = [len(x.partition(".")[2]) for x in shown if re.fullmatch(r"[-\d.]+", x)] or [0]
        self.decimals = min(max(decimals), median_high(decimals) + 1)
        parts = list(map(self._parts, cells))
        value, interval = (max(map(len, texts)) for texts in zip(*parts, strict=True))
        self.is_double = interval > 0
        is_text = not any(isinstance(x, Figure) for x in cells)
        is_wrapped = is_text and value > _NAME_WIDTH
        self.width = max(len(title), _NAME_WIDTH if is_wrapped else value + round(0.8 * interval))
        self.form = (
            r"r@{\ }l" if self.is_double else "p{14em}" if is_wrapped else "l" if is_text else "r"
        )
        self.title = (
            rf"\multicolumn{{2}}{{c}}{{{escaped(title)}}}" if self.is_double else escaped(title)
        )
        self.cells = [
            self._cell(cell, *texts, is_wrapped) for cell, texts in zip(cells, parts, strict=True)
        ]

    def _parts(self, cell: Cell) -> tuple[str, str]:
        if not isinstance(cell, Figure):
            return text_of(cell), ""
        if cell.form == "rank" or cell.value is None:
            return cell.parts()
        if cell.low is None or cell.high is None:
            return self._number(cell.value), ""
        return self._number(cell.value), f"[{self._number(cell.low)}, {self._number(cell.high)}]"

    def _number(self, value: float) -> str:
        is_plain = math.isfinite(value) and "e" not in number(value, self.decimals + 1)
        return (
            f"{value:z.{self.decimals}f}"
            if is_plain or abs(value) < 1 <= self.decimals
            else number(value, 3)
        )

    def _cell(self, cell: Cell, value: str, interval: str, is_wrapped: bool) -> str:
        if not isinstance(cell, Figure):
            text = escaped(value)
            if is_wrapped:  # A long name may break after any eight characters.
                text = r"\allowbreak{}".join(map(escaped, re.findall(".{1,8}", value, re.DOTALL)))
                text = rf"\rightskip=0pt plus 1fil {text}"
            return text + " &" * self.is_double
        text = rf"\textbf{{{_typeset(value)}}}" if cell.leads else _typeset(value)
        small = interval and rf"{{\scriptsize {_typeset(interval)}}}"
        return f"{text} & {small}" if self.is_double else text


def _typeset(text: str) -> str:
    text = re.sub(r"e([-+]\d+)", lambda power: rf"$\times10^{{{int(power[1])}}}$", text)
    return re.sub(r"(?<!\{)-", "$-$", text).replace("inf", r"$\infty$")


def _table(captioned: Captioned) -> str:
    table = captioned.table
    caption = rf"\caption{{{escaped(captioned.caption)}}}"
    titles = (f"{title} {arrow(captioned.better.get(title))}".strip() for title in table.header)
    cells = zip(*table.rows, strict=True)
    columns = [_Column(title, column) for title, column in zip(titles, cells, strict=True)]
    panels = [
        [columns[at] for at in panel]
        for panel in columns_of_panels([x.width for x in columns], _WIDTH)
    ]
    # The series b is as wide as plain text, so bold figures keep their decimal point in line.
    fonts = r"\small\renewcommand{\bfdefault}{b}\setlength{\tabcolsep}{4pt}"
    if len(panels) * (len(table.rows) + 3) <= _LINES:
        body = "\n\\par\\medskip\n".join("\n".join(_panel(panel)) for panel in panels)
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                caption,
                fonts + r"\smallskip",
                body,
                r"\end{table}",
                "",
            ]
        )
    tops = [caption + r"\\", *[""] * len(panels[1:])]
    bodies = ("\n".join(_panel(panel, top)) for panel, top in zip(panels, tops, strict=True))
    body = "\n\\addtocounter{table}{-1}\n".join(bodies)
    return "\n".join(
        [rf"\begingroup{fonts}\setlength{{\LTcapwidth}}{{\textwidth}}", body, r"\endgroup", ""]
    )


def _panel(columns: list[_Column], top: str | None = None) -> list[str]:
    """The lines of a tabular. With a `top`, which is its caption or empty, it is a longtable."""

    def line(cells: Iterable[str]) -> str:
        text = " & ".join(cells)
        # The end of the line above would take a [ or a * as its own.
        return "{}" * text.startswith(("[", "*", "(")) + text + r" \\"

    kind = "tabular" if top is None else "longtable"
    head = [r"\toprule", line(x.title for x in columns), r"\midrule"]
    if top is not None:
        head = [*filter(None, [top]), *head, r"\endfirsthead", *head, r"\endhead"]
    rows = map(line, zip(*(x.cells for x in columns), strict=True))
    return [
        rf"\begin{{{kind}}}{{{''.join(x.form for x in columns)}}}",
        *head,
        *rows,
        r"\bottomrule",
        rf"\end{{{kind}}}",
    ]
