"""One judge: the same scores get the same verdicts from every ranking, also where they have
gaps.
"""

import json
import re

import numpy as np
import pandas as pd
import pytest

import calipers as cp
from calipers.metrics.kinds import row_metric
from calipers.metrics.record import CATALOGUE

UNITS = 40


def rankings(frame, metric, **rules):
    """A unit is one row: as a row, as a task, and as the only round of a run."""
    flags = {"model_column": "model", "id": "unit"}
    compared = cp.compare(cp.read(frame, **flags), metrics=metric, **rules)
    board = cp.leaderboard(cp.read(frame, **flags, task="unit"), metrics=metric, **rules)
    runs = cp.read(frame.assign(round=1), **flags, run="unit", round="round")
    campaign = cp.campaign(runs, metrics=metric, **rules)
    pairs = compared.rows, board.pairs, [x for x in campaign.pairs if x.summary == "final"]
    sentences = compared._standings().lead.sentence(), board._verdict(), campaign._verdict()
    return (
        [{(x.model_a, x.model_b): x.verdict for x in own} for own in pairs],
        [re.sub(r"mean | at the end|(?<=On these )\w+| \(.*?\)", "", own) for own in sentences],
        [[x.difference for x in own] for own in pairs],
    )


def models(rng, sizes, stds=None):
    y, shared = rng.normal(size=(2, UNITS))
    own = [
        pd.DataFrame(
            {
                "model": name,
                "unit": np.arange(UNITS),
                "y": y,
                "y_pred": y
                + size
                + 0.1 * shared
                + 0.01 * np.roll(np.resize([1, 1, -1, -1], UNITS), at),
                "y_std": (stds or {}).get(name, 2) * (1 + 0.1 * rng.random(UNITS)),
            }
        )
        for at, (name, size) in enumerate(sizes.items())
    ]
    return pd.concat(own)


CASES = {
    "plain": ("mae", {}, "than c and d. On these  it is not significantly better than b."),
    "margin": ("mae", {"margin": {"mae": 0.2}}, "It is within your margin of b and c."),
    "baseline": (
        "mae",
        {"baseline": "c"},
        "a and b are significantly better than c. d is significantly worse than c.",
    ),
    "ideal": ("bias", {}, "a has the best bias. It is significantly better than c and d."),
    "bars": ("interval_width", {}, "of the models whose error bars are not shown to fail"),
    "gaps": ("mae", {"pairwise": True}, "has the best relative skill in mae"),
}


@pytest.mark.parametrize(("metric", "rules", "words"), CASES.values(), ids=CASES)
def test_every_ranking_says_the_same(rng, metric, rules, words):
    frame = models(rng, {"a": 1, "b": 1.0001, "c": 1.1, "d": 2}, {"a": 0.1, "c": 3, "d": 4})
    if rules.get("pairwise"):
        frame = frame[(frame.model != "c") | (frame.unit < 28)]
    verdicts, sentences, differences = rankings(frame, metric, **rules)
    assert verdicts[0] == verdicts[1] == verdicts[2]
    assert sentences[0] == sentences[1] == sentences[2]
    assert words in sentences[0]
    assert differences[1] == pytest.approx(differences[0]) == differences[2]


def test_a_campaign_compares_quantiles_on_shared_levels(rng):
    y = rng.normal(size=60)
    frame = pd.DataFrame({"y": y, "run": np.arange(60) % 5, "round": 1})
    for name, levels in {"a": [0.25, 0.5, 0.75], "b": [0.01, 0.25, 0.5, 0.75, 0.99]}.items():
        frame = frame.assign(**{f"{name}{level}": 4 * level - 2 for level in levels})
    data = cp.read(frame, quantiles=["a0*", "b0*"], run="run", round="round")
    assert cp.campaign(data, metrics="wis").pair("wis").difference == 0


def crashy():
    rows = [("full", 0, 1.0), ("full", 1, 3.0), ("crashy", 0, 1.2), ("crashy", 1, np.nan)]
    table = [(m, f"t{t}", fold, err * (1 + t / 10)) for t in range(6) for m, fold, err in rows]
    return pd.DataFrame(table, columns=["model", "task", "fold", "err"])


@pytest.mark.parametrize("frame", [crashy(), crashy().dropna()], ids=["blank", "absent"])
def test_a_model_that_crashes_on_the_hard_fold_does_not_win(frame):
    flags = {
        "model_column": "model",
        "task": "task",
        "run": "fold",
        "value": "err",
        "better": "lower",
    }
    with pytest.raises(cp.InputError, match=r'(?s)"crashy" lacks 6 scores.*--pairwise'):
        cp.leaderboard(cp.read(frame, **flags))
    dropped = cp.leaderboard(cp.read(frame, **flags, drop_missing=True))
    assert [x.code for x in dropped.findings] == ["rows_lost"]
    for board in (dropped, cp.leaderboard(cp.read(frame, **flags), pairwise=True)):
        assert board.pair("err", "full", "crashy").verdict == "a_better"
        assert board.pair("err", "full", "crashy").difference == pytest.approx(-0.25)


def test_a_missing_fold_of_predictions_is_a_gap_and_a_missing_seed_is_none(rng):
    y, errors = rng.normal(size=60), rng.normal(size=(2, 60))
    a, b = y + errors[0], np.where(np.arange(60) < 40, y + errors[1], np.nan)
    with pytest.raises(cp.InputError, match='"b" lacks 20 rows'):
        cp.compare(y, {"a": a, "b": b}, run=np.arange(60) // 20, id=np.arange(60))
    seeds = cp.compare(np.tile(y[:20], 3), {"a": a, "b": b}, run=np.arange(60) // 20, metrics="mae")
    assert seeds["mae"].p_value > 0


def test_sparse_models_cost_the_others_nothing(rng):
    frame = models(rng, {"a": 1, "b": 1.1, "sparse": 0.5}).assign(task=lambda x: x.unit % 5)
    is_had = (frame.model != "sparse") | ((frame.unit < 15) & (frame.task < 3))
    flags = {"model_column": "model", "id": "unit", "task": "task", "drop_missing": True}
    full, alone = (
        cp.leaderboard(cp.read(own, **flags), metrics="mae")
        for own in (frame[is_had], frame[frame.model != "sparse"])
    )
    assert (full.rows[:2], full.pair("mae", "a", "b")) == (alone.rows, alone.pair("mae"))
    assert (full.rows[2].rank, full.rows[2].n_tasks) == (None, 3)
    assert "leaving aside sparse" in str(full)


def test_what_drop_missing_loses_is_named(rng):
    frame = models(rng, {"a": 1, "b": 1.1}).assign(task=lambda x: x.unit % 4)
    frame["y"] = frame.y.where(frame.task != 3)
    frame = frame[(frame.model == "a") | (frame.unit > 15)]
    result = cp.compare(
        cp.read(frame, model_column="model", id="unit", task="task", drop_missing=True)
    )
    assert 'That leaves nothing of 1 task: "3".' in result.scores.notes
    assert "lost_tasks" in result.to_dict()["note_codes"]
    assert re.search(
        r"(?s)significantly better than b .*- As other models lack them, a loses 40%.*--pairwise",
        str(result),
    )


@pytest.fixture
def sparse(rng):
    errors = rng.normal(size=(4, 200)) * [[1], [1.2], [2], [0.5]]
    errors[1, 150:] = errors[2, :60] = errors[3, 5:] = np.nan
    return dict(zip("abcd", errors, strict=True))


@pytest.mark.parametrize("baseline", [None, "b"])
@pytest.mark.parametrize("metric", ["rmse", "pearson"])
def test_relative_skill_against_brute_force(sparse, rng, metric, baseline, tmp_path):
    y, function = rng.normal(size=200), getattr(cp.metrics, metric)

    def skill(name):
        shared = {x: ~np.isnan(sparse[name] + sparse[x]) for x in sparse}
        pairs = [
            [function(y[at], (y + sparse[x])[at]) for x in (name, rival)]
            for rival, at in shared.items()
            if at.any()
        ]
        return np.mean([np.log(a / b) if metric == "rmse" else a - b for a, b in pairs])

    predictions = {name: y + errors for name, errors in sparse.items()}
    result = cp.compare(y, predictions, metrics=metric, baseline=baseline, pairwise=True)
    result.save(tmp_path / "x.json")
    for row in cp.load(tmp_path / "x.json").scores:
        expected = skill(row.model) - (skill(baseline) if baseline else 0)
        assert row.relative_skill == pytest.approx(
            np.exp(expected) if metric == "rmse" else expected
        )
        assert row.relative_skill_low <= row.relative_skill <= row.relative_skill_high


def test_a_sparse_model_changes_no_other_pair_and_gets_no_verdict(sparse):
    def compared(names):
        own = {name: sparse[name] for name in names}
        return cp.compare(np.zeros(200), own, metrics="mae", pairwise=True)

    every = compared("abcd")
    for row in compared("abc"):
        assert every.get("mae", row.model_a, row.model_b).difference == row.difference
    assert (every.get("mae", "a", "d").p_value, every.get("mae", "a", "d").n) == (None, 5)
    assert "too little" in every.get("mae", "a", "d").note
    assert every.get("mae", "c", "d").note == "The two models have no data in common."
    frame = pd.DataFrame(sparse).assign(y=0)
    data = cp.read(frame, mean=list("abcd"))
    assert str(cp.compare(data, metrics="mae", pairwise=True).rows) == str(every.rows)
    with pytest.raises(cp.InputError, match=r"(?s)the value is missing.*--pairwise"):
        cp.score(data)


def test_where_skill_and_the_pair_disagree_it_is_said():
    errors = np.resize([1.0, -1.1, 0.9], (3, 90)) * [[1], [1.2], [1e4]]
    errors[0, 60:] = errors[2, :60] = np.nan
    own = dict(zip(["base", "rival", "absurd"], errors, strict=True))
    result = cp.compare(np.zeros(90), own, metrics="mae", baseline="base", pairwise=True)
    assert result.scores.get("mae", model="rival").relative_skill < 1
    text = " ".join(str(result).split())
    assert "rival is significantly worse than base" in text
    assert "disagree for rival. Go by the pair." in text


@pytest.mark.parametrize(
    "flags",
    [{"run": "fold"}, {"cluster": "fold"}, {"time": "unit"}, {"task": "fold"}, {"by": "fold"}],
)
def test_without_gaps_pairwise_changes_no_pair(rng, flags):
    frame = models(rng, {"a": 1, "b": 1.01, "c": 2}).assign(fold=lambda x: x.unit % 5)
    data = cp.read(frame, model_column="model", id="unit", **flags)
    plain, paired = (cp.compare(data, metrics="rmse", pairwise=x) for x in (False, True))
    assert sorted(map(str, plain.rows)) == sorted(map(str, paired.rows))


@pytest.mark.parametrize(
    "how", [{"fixed_tasks": True}, {"aggregate": "geometric", "baseline": "b"}]
)
def test_pairwise_with_the_leaderboards_own_flags(rng, how):
    frame = models(rng, {"a": 1, "b": 1.5, "c": 2}).assign(task=lambda x: x.unit % 8)
    frame = frame[(frame.model != "b") | ((frame.task < 6) & (frame.unit > 7))]
    data = cp.read(frame, model_column="model", id="unit", task="task")
    board = cp.leaderboard(data, metrics="mae", pairwise=True, **how)
    assert [x.model for x in board] == ["a", "b", "c"]
    assert board.pair("mae", "a", "b").verdict == "a_better"
    assert board.pair("mae", "a", "b").difference == pytest.approx(
        -1 / 3 if "baseline" in how else -0.5, abs=0.02
    )
    assert all(x.relative_skill_low <= x.relative_skill <= x.relative_skill_high for x in board)


def test_automl(shared, refused, cli):
    flags = [shared / "data/automl/results.csv", "--model-column", "framework", "--task", "task"]
    flags += ["--run", "fold", "--value", "score", "--better", "higher"]
    assert re.search(
        r'"h2oautoml" lacks 5 scores|4 models of 7 lack', refused("leaderboard", *flags)
    )
    assert cli("leaderboard", *flags, "--pairwise", "-o", "x.json").code == 0
    pair = cp.load("x.json").pair("score", "h2oautoml", "autosklearn")
    assert pair.difference == pytest.approx(0.053880, abs=1e-6)


def test_several_columns_of_scores_are_several_metrics(shared, cli):
    flags = "--model-column algorithm --model-column descriptor --value rmse --value cliff_rmse"
    flags += " --better lower --format json"
    rows = json.loads(
        cli("leaderboard", shared / "data/moleculeace/results.csv", *flags.split()).out
    )["rows"]
    best = [(x["model"], x["metric"], round(x["value"], 6)) for x in rows if x["rank"] == 1]
    assert (len(rows), best) == (
        48,
        [("SVM / ECFP", "rmse", 0.671198), ("SVM / ECFP", "cliff_rmse", 0.751129)],
    )


def test_each_metric_of_scores_has_its_direction_and_its_gaps():
    frame = crashy().dropna().query("fold == 0").assign(r2=lambda x: 1 - x.err / 10)
    frame.loc[0, "r2"] = np.nan
    flags = {"model_column": "model", "task": "task", "value": ["err", "r2"], "drop_missing": True}
    board = cp.leaderboard(cp.read(frame, **flags, better=["lower", "r2=higher"]))
    assert board.settings["better"] == {"err": "lower", "r2": "higher"}
    assert [board.get(x, model="full").rank for x in ("err", "r2")] == [1, None]
    with pytest.raises(cp.InputError, match='"err" has no direction'):
        cp.read(frame, **flags, better={"r2": "higher"})


def test_one_rule_says_who_could_be_the_best(shared):
    path = shared / "data/proteingym/spearman_by_assay.csv"
    board = cp.leaderboard(
        cp.read(path, value="*", ignore="Number of Mutants", better="higher", drop_missing=True)
    )
    ranked = [row for row in board if row.rank]
    assert all((row.verdict == "worse") == (row.rank_low > 1) for row in ranked)
    verdict = re.sub(r" \((closest|difference).*?p . [\d.]+\)", "", board._verdict())
    counts = re.findall(r"better than (\d+ models|.*?)\.(?: |$)", verdict)
    total = sum(
        int(x.split()[0]) if x.endswith("models") else len(re.split(", | and ", x)) for x in counts
    )
    assert total == len(ranked) - 1 == 95


def test_one_absurd_task_dominates_a_geometric_mean(rng):
    frame = pd.DataFrame(np.exp(0.1 * rng.normal(size=(12, 2))), columns=["a", "b"]).assign(
        task=range(12)
    )
    for factor, codes in ((1, []), (1e6, ["task_dominates"])):
        frame.loc[3, "a"] *= factor
        board = cp.leaderboard(
            cp.read(frame, value="?", better="lower"), aggregate="geometric", baseline="b"
        )
        assert [x.code for x in board.findings] == codes


def test_a_row_metric_that_looks_at_other_rows(rng, monkeypatch):
    monkeypatch.setitem(CATALOGUE, "centred", None)

    @row_metric(better="lower")
    def centred(rows):
        return np.abs(rows.error - rows.error.mean())

    errors, group = rng.normal(size=40) + np.arange(40) // 20, np.arange(40) // 20
    scores = cp.score(np.zeros(40), errors, by=group, metrics=centred)
    assert scores.get("centred", group=1).value == pytest.approx(centred(np.zeros(20), errors[20:]))
    with pytest.raises(cp.InputError, match="looks at other rows"):
        cp.Accumulator(centred).update(np.zeros(40), errors)


@pytest.mark.parametrize("rank", [cp.compare, cp.leaderboard])
def test_the_units_of_a_task_never_turn_a_verdict_round(rng, rank):
    task, y = np.arange(2000) % 4, rng.normal(size=2000)
    a, b = (y + rng.normal(size=2000) * np.where(task == 0, *x) for x in ((1, 2), (2, 1)))
    options, verdicts = {} if rank is cp.compare else {"fixed_tasks": True}, []
    for unit in (1, 1000):
        frame = pd.DataFrame({"y": y, "a": a, "b": b}).mul(np.where(task == 0, unit, 1), axis=0)
        data = cp.read(frame.assign(t=task), mean=["a", "b"], task="t")
        result = rank(data, metrics="rmse", **options)
        verdicts.append((result["rmse"] if rank is cp.compare else result.pair("rmse")).verdict)
    assert verdicts == ["b_better", "undecided"]
    assert "depends on the tasks' units" in " ".join(str(result).split())
    gate = rank(data, metrics="rmse", baseline="b", margin={"rmse": 0.01}, **options)
    assert not gate.meets("no-worse")


def test_sets_that_share_nothing_get_no_common_skill_or_rank(rng):
    first, second = rng.uniform(1, 1.1, (2, 5)), rng.uniform([[9], [90]], [[10], [100]], (2, 5))
    gap = np.full((2, 5), np.nan)
    frame = pd.DataFrame(np.block([[first, gap], [gap, second]]).T, columns=list("ABCD"))
    data = cp.read(frame.assign(task=range(10)), task="task", value="?", better="lower")
    board = cp.leaderboard(data, pairwise=True, baseline="A")
    placed = {x.model: (x.rank is not None, x.relative_skill is not None) for x in board}
    assert placed == {name: (name in "AB",) * 2 for name in "ABCD"}
    assert "no data in common" in board.get("value", model="C").note


def test_a_model_that_fails_on_censored_rows_does_not_win(rng):
    truth = rng.normal(size=600)
    frame = pd.DataFrame({"y": truth.clip(0), "sign": np.where(truth < 0, "<", "=")})
    frame["blind"] = np.where(truth < 0, rng.uniform(0, 3, 600), rng.normal(truth, 0.2))
    frame["sound"] = rng.normal(truth, 0.5)
    data = cp.read(frame, mean=["blind", "sound"], qualifier="sign", censored="bound")
    result = cp.compare(data, metrics=["spearman", "pearson"])
    assert result["spearman"].verdict == "b_better"
    assert result["pearson"].difference > 0
    assert (result["pearson"].verdict, result["pearson"].p_value) == ("undecided", None)
    assert "censored" in result["pearson"].note


def test_one_exact_task_neither_vetoes_a_winner_nor_lifts_the_check_of_units(rng):
    def verdict(a, b):
        frame = pd.DataFrame({"t": range(20), "a": a, "b": b, "c": np.arange(20.0)})
        board = cp.leaderboard(
            cp.read(frame, task="t", value="[abc]", better="lower"), baseline="b"
        )
        return board.pair("value", "a", "b").verdict

    b = rng.uniform(1, 1.2, 20)
    assert verdict(np.append(0.8 * b[1:], 0.02), np.append(b[1:], 1e-4)) == "a_better"
    units = np.where(np.arange(20) < 8, 1000, 1)
    assert verdict(b * units * np.where(units > 1, 0.8, 1.5), b * units) == "undecided"


def test_over_time_a_skill_is_as_unsure_as_its_pair(rng):
    """Of two models, a skill is half of the pair's difference, however short their stretch."""
    errors = rng.normal(size=(2, 400))
    errors[1, 60:] = np.nan
    models = dict(zip("ab", errors, strict=True))
    options = {"time": np.arange(400), "metrics": "nll", "pairwise": True}
    normals = {name: cp.Normal(x, std=np.ones(400)) for name, x in models.items()}
    result = cp.compare(np.zeros(400), normals, **options)
    (pair,), row = result.rows, result.scores.rows[0]
    width = row.relative_skill_high - row.relative_skill_low
    assert 2 * width == pytest.approx(pair.high - pair.low, rel=0.1)
