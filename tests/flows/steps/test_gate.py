from datetime import date
from types import SimpleNamespace

import pytest

from benchmarks.durability import tickets
from flows.problems.task import Comparison, Gate
from flows.steps.gate import judge
from flows.steps.ingest import ingest
from storage.errors import InputError


def verdict(challenger, champion=0.9, *, rows=100, higher=True, gate=None, held=False, cutoff=2, recall=1.0):
    sides = {"challenger": challenger, "champion": champion, "baseline": 0.895, "baseline_name": "plain"}
    found = Comparison(metric="score", higher_is_better=higher, rows=rows, tolerance=0.01, **sides)
    new, old = (
        SimpleNamespace(name="job", number=n, cutoff=date(2024, 1, day), details={})
        for n, day in ((2, cutoff), (1, 2))
    )
    outcome = SimpleNamespace(compare=lambda _: found, recalls={"fraud": recall})
    judged = judge(new, old, outcome, Gate(**gate or {}), held)
    return judged.won, judged.rule


@pytest.mark.parametrize(
    ("score", "options", "expected"),
    [
        (0.91, {}, (True, "better")),
        (0.896, {}, (True, "within tolerance")),
        (0.892, {}, (False, "below baseline")),
        (0.88, {}, (False, "worse")),
        (0.88, {"higher": False}, (True, "better")),
        (0.92, {"higher": False}, (False, "worse")),
        (0.1, {"rows": 29}, (True, "not compared")),
        (0.1, {"rows": 30}, (False, "worse")),
        (0.99, {"cutoff": 1}, (False, "earlier cutoff")),
        (0.99, {"held": True}, (False, "rollback holds")),
        (0.99, {"gate": {"manual": True}}, (False, "by hand only")),
        (0.99, {"gate": {"min_recall": {"fraud": 0.8}}, "recall": 0.8}, (True, "better")),
        (0.99, {"gate": {"min_recall": {"fraud": 0.8}}, "recall": 0.79}, (False, "low recall")),
        (0.99, {"gate": {"min_recall": {"fraud": 0.8}}, "recall": None}, (False, "low recall")),
    ],
)
def test_the_rules(score, options, expected):
    assert verdict(score, **options) == expected


def test_a_version_that_learned_from_spoilt_labels_is_kept_out(home, fit):
    rows = tickets(0, 200).assign(split=["train", "train", "valid", "test"] * 50)
    ingest("rows", rows, store=home)
    fit(home, "rows")
    training = rows["split"] == "train"
    rows.loc[training, "label"] = rows["label"][training].sample(frac=1, random_state=0).to_numpy()
    ingest("rows", rows, store=home)
    second = fit(home, "rows", gate=Gate(metric="macro_f1"))
    assert not second["champion"]
    assert {key: second["verdict"][key] for key in ("rule", "metric", "rows", "champion")} == {
        "rule": "worse",
        "metric": "macro_f1",
        "rows": 50,
        "champion": 1,
    }
    assert fit(home, "rows")["verdict"]["metric"] == "macro_f1"  # a job keeps its gate


def test_rows_that_the_champion_learned_from_are_not_counted(home, fit):
    rows = tickets(0, 200)
    ingest("first", rows.assign(split=["train"] * 100 + ["valid"] * 100), store=home)
    ingest("second", rows.assign(split=["train", "valid"] * 100), store=home)
    fit(home, "first")
    assert fit(home, "second")["verdict"]["rows"] == 50


@pytest.mark.parametrize(
    ("gate", "message"),
    [({"metric": "acuracy"}, "'accuracy'?"), ({"min_recall": {"biling": 0.5}}, "'billing'?")],
)
def test_a_gate_that_names_nothing_is_refused(home, fit, gate, message):
    ingest("rows", tickets(0, 60), store=home)
    with pytest.raises(InputError, match=f"Did you mean {message}"):
        fit(home, "rows", gate=Gate(**gate))
