"""Tables for a paper, methods paragraphs, figures, and saved results in every format."""

import itertools
import json
import re
import subprocess
import xml.etree.ElementTree as xml
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp
from calipers.evaluation import evaluate
from calipers.results.references import REFERENCES

ROOT = Path(__file__).parents[2]
NAMES = ["a&b 5%_#$", "{x} \\input{y} ~^", "[1] Müller-Señor é", "*α--β <|>"]
MOLECULEACE = (
    "--task dataset --model-column algorithm --model-column descriptor --value *rmse --better lower"
)


def compiled(latex, peer):
    """The text of each page."""
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
        + f"\n{latex}\\end{{document}}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout
    assert not re.search("Overfull|too large|Missing character", run.stdout), run.stdout
    return [page.extract_text() for page in peer("pypdf").PdfReader("paper.pdf").pages]


def every_kind(model, rng):
    y, p = model
    models = {name: cp.Normal(p.mean + at / 9, std=p.std) for at, name in enumerate(NAMES)}
    groups = np.resize(NAMES, 300)
    cells = pd.DataFrame(itertools.product(NAMES, range(6), range(4)), columns=list("mrt"))
    cells["v_%"] = rng.normal(size=len(cells))
    given = {"model_column": "m", "value": "v_%", "better": "lower"}
    pool = pd.DataFrame({"name": [f"{x} {at}" for at, x in enumerate(groups)], "y_pred": p.mean})
    episodes = [SimpleNamespace(y_true=[at], structure=NAMES[at % 4]) for at in range(20)]
    return [
        cp.score(y, models, by=groups),
        cp.compare(y, models, by=groups),
        cp.leaderboard(cp.read(cells[cells.t == 0], task="r", **given)),
        cp.campaign(cp.read(cells, run="r", round="t", **given)),
        cp.select(cp.read(pool, id="name"), 8, validation=(y, p.mean)),
        cp.recalibrate(y, p, by=groups),
        evaluate(lambda episode: [1.0], episodes),
    ]


@pytest.mark.peer
def test_pdflatex_sets_every_kind_of_result_with_any_name(model, rng, cli, peer):
    for result in every_kind(model, rng):
        text = "".join("".join(compiled(result.to_latex(), peer)).split())
        assert "Table1:" in text
        assert "input{y}" in text or isinstance(result, cp.Selection | cp.Recalibration)


@pytest.mark.peer
def test_a_long_table_breaks_over_pages(cli, shared, peer):
    flags = "--value", "*", "--better", "higher", "--ignore", "Number of Mutants", "--drop-missing"
    path = shared / "data/proteingym/spearman_by_assay.csv"
    pages = compiled(cli("leaderboard", path, *flags, "--format", "latex").out, peer)
    assert len(pages) > 1
    assert all("model" in page for page in pages)
    assert "Site-Independent" in "".join(pages)


def test_one_command_gives_moleculeaces_table(cli, shared):
    cli("leaderboard", shared / "data/moleculeace/results.csv", *MOLECULEACE.split(), "-o", "t.tex")
    lines = [x for x in Path("t.tex").read_text().splitlines() if " / " in x and "&" in x]
    assert len(lines) == 24
    assert re.fullmatch(r"SVM / ECFP & .textbf\{0.671\} &.*& .textbf\{0.751\} &.*", lines[0])
    assert "textbf" not in lines[-1]


@pytest.mark.parametrize(("form", "bold"), [("latex", r"\textbf"), ("markdown", "**")])
def test_the_best_and_what_cannot_be_told_from_it_are_bold(cli, model, rng, form, bold):
    y, p = model
    columns = {
        "y": y,
        "best": p.mean,
        "close": p.mean + rng.normal(0, 0.01, 300),
        "poor": p.mean + 1,
    }
    pd.DataFrame(columns).to_csv("a.csv", index=False)
    means = [x for name in list(columns)[1:] for x in ("--mean", name)]
    text = cli("compare", "a.csv", *means, "--metrics", "rmse", "--format", form).out
    lines = {x[1]: bold in x[0] for x in re.finditer(r"(?m)^\W*(best|close|poor) +[&|].*", text)}
    assert lines == {"best": True, "close": True, "poor": False}
    assert "not significantly worse" in text
    assert "95% confidence intervals" in " ".join(text.replace("\\", "").split())


def test_a_character_that_pdflatex_lacks_is_named(model):
    with pytest.warns(UserWarning, match="U\\+6A21"):
        assert "U+6A21" in cp.score(model[0], {"模": model[1].mean}, n_resamples=0).to_latex()


ROWS = np.arange(600)
DESIGNS = {
    "Rows were taken as independent": {},
    "within each of the 60 clusters": {"cluster": ROWS // 10},
    "within each of the 200 ids": {"id": ROWS // 3},
    "equal-weighted cosine": {"time": ROWS},
    "For retraining": {"id": ROWS % 200, "run": ROWS // 200},
    "folds train on each other's rows": {"id": ROWS, "run": ROWS % 5},
    "confidence sequence": {"sequential": 1000},
}


@pytest.mark.parametrize("method", DESIGNS)
def test_the_paragraph_names_the_design_that_ran(rng, method):
    design = DESIGNS[method]
    y = rng.normal(size=600)[design.get("id", ROWS)]
    text = cp.compare(
        y, {x: rng.normal(y) for x in "abc"}, metrics="mae", rng=7, **design
    ).methods()
    also = (
        {"Rows were taken as independent"} if "sequential" in design or "run" in design else set()
    )
    also |= {"For retraining", "within each of the 200 ids"} if "run" in design else set()
    assert {method} <= {x for x in DESIGNS if x in text} <= {method, *also}
    assert f"calipers {cp.__version__}, with seed 7" in text
    assert "corrected for the number of pairs" in text


def test_the_paragraph_is_enough_to_make_the_interval_again(rng):
    y = rng.normal(size=2000)
    result = cp.score(y, mean := rng.normal(y), metrics="mae")
    assert "|γ|(2t² + 1)/6·SE" in result.methods()
    u = (abs(y - mean) - (value := abs(y - mean).mean())) / 2000
    error, t = np.sqrt(2000 / 1999 * np.sum(u**2)), stats.t.ppf(0.975, 1999)
    shift = np.sum(u**3) / np.sum(u**2) ** 1.5 * (2 * t**2 + 1) / 6
    expected = value - t * error, value + (t + shift) * error
    assert (result["mae"].low, result["mae"].high) == pytest.approx(expected, rel=1e-6)


def test_every_paragraph_is_stored_and_lists_what_it_cites(model, rng, cli):
    for result in every_kind(model, rng):
        result.save("result.json")
        text, _, listed = cp.load("result.json").methods().partition("References")
        assert text + _ + listed == result.methods()
        years = re.findall(r", ((?:19|20)\d\d)[);]", text)
        assert set(years) == set(re.findall(r"\((\d{4})\)", listed))


def test_the_references_are_the_manuals():
    manual = (ROOT / "docs/statistics.md").read_text()
    assert [x for x in REFERENCES.values() if x not in manual] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/stored/*.json")), ids=lambda x: x.stem)
@pytest.mark.slow
def test_what_a_release_saved_is_shown_in_every_format(cli, path):
    for ending in ("txt", "md", "csv", "json", "tex", "html", "svg", "pdf", "png"):
        result = cli("show", path, "-o", f"out.{ending}")
        if result.code:
            assert ending in ("svg", "pdf", "png")
            assert "the result does not store them" in result.err
            assert path.name.startswith(("scores", "recalibration", "results"))
        else:
            assert Path(f"out.{ending}").stat().st_size > 20
    version = json.loads(path.read_text())["calipers_version"]
    assert f"calipers {version}" in cli("show", path, "--format", "methods").out


def test_a_figure_is_legible_at_a_columns_width(cli):
    cli("compare", *(ROOT / f"examples/{x}.csv" for x in ("gp", "forest")), "-o", "a.svg")
    figure = xml.parse("a.svg").getroot()
    assert float(figure.get("width").removesuffix("pt")) <= 3.5 * 72
    assert {"gp", "forest", "rmse"} <= set(figure.itertext())
    assert min(map(float, re.findall(r"([\d.]+)px", Path("a.svg").read_text()))) >= 6


def test_flat_keys_lead_with_the_model_and_the_group(model):
    y, p = model
    alone = cp.score(y, p, metrics="rmse")
    value, low, high = (getattr(alone["rmse"], x) for x in ("value", "low", "high"))
    assert alone.flat() == {"rmse": value, "rmse/low": low, "rmse/high": high}
    flat = cp.score(
        y, {"a": p, "b": y}, metrics="rmse", by=np.arange(300) % 2, n_resamples=0
    ).flat()
    assert (flat["a/rmse"], flat["b/1/rmse"], len(flat)) == (value, 0, 8)
