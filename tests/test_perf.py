"""The suite's logic: its protocol, comparisons and tables. Nothing here depends on a timing."""

import copy
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import fmda
from fmda import synthetic
from fmda.methods import method_class
from perf import accuracy, check, results, tables
from perf.assembly import describe_loops
from perf.cli import main
from perf.protocol import VARIANTS, Attempt, plan
from perf.sequences import Sequence, find_suites, write_sequence

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SPEED = {
    "kernels": {
        "machine": {"compiled for": "znver3"},
        "rows": {name: {"us": us} for name, us in zip(("sgemm", *"abcde"), range(9, 70, 11), strict=True)},
    },
    "assembly": {"rows": {"a": {"instructions": 100}, "b": {"instructions": 0}}},
    "methods": {"rows": {"joint": {"track": 0.5}, "CSRT": {"update": 40.0}}},
    "scaling": {"rows": {"4K / 480p frames": {"ratio": 1.1}}},
}
SCORES = {"success": 0.9, "iou": 0.7, "trust": 0.95, "claimed": 0.9, "lost": 30, "trials": 268}


def regressions(comparisons):
    return [one.name for one in comparisons if not one.passes]


def on_slower_machine(factor):
    now = copy.deepcopy(SPEED)
    for row in now["kernels"]["rows"].values():
        row["us"] *= factor
    now["methods"]["rows"]["joint"]["track"] *= factor
    return now


@pytest.mark.parametrize("factor", [0.2, 1, 5])
def test_the_speed_of_the_machine_cancels(factor):
    assert regressions(check.compare_speed(on_slower_machine(factor), SPEED)) == []


@pytest.mark.parametrize("factor", [0.2, 1, 5])
@pytest.mark.parametrize(
    ("section", "row", "column", "change", "named"),
    [
        ("kernels", "c", "us", 2, "c's time"),
        ("kernels", "sgemm", "us", 0.4, "the median kernel"),
        ("assembly", "a", "instructions", 0.1, "a's vector"),
        ("methods", "joint", "track", 2, "joint's time"),
        ("scaling", "4K / 480p frames", "ratio", 2, "4K"),
    ],
)
def test_a_regression_is_named_on_any_machine(factor, section, row, column, change, named):
    now = on_slower_machine(factor)
    now[section]["rows"][row][column] *= change
    (name,) = regressions(check.compare_speed(now, SPEED))
    assert name.startswith(named)


@pytest.mark.parametrize(("slower", "instructions", "failing"), [(1.8, 15, 0), (3, 15, 1), (1.8, 0, 1)])
def test_code_for_another_processor_may_differ_more(slower, instructions, failing):
    now = on_slower_machine(1)
    now["kernels"]["rows"]["c"]["us"] *= slower
    now["assembly"]["rows"]["a"]["instructions"] = instructions
    assert len(regressions(check.compare_speed(now, SPEED))) == 2
    now["kernels"]["machine"]["compiled for"] = "haswell"
    assert len(regressions(check.compare_speed(now, SPEED))) == failing


@pytest.mark.parametrize(
    ("trials", "change", "failing"),
    [
        (268, {"success": 0.88, "lost": 37}, []),
        (268, {"success": 1.0, "lost": 0}, []),
        (268, {"success": 0.86}, ["success"]),
        (268, {"lost": 43, "trust": 0.9}, ["trust", "lost"]),
        (268, {"trials": 260}, ["trials"]),
        (268, {"iou": float("nan")}, ["iou"]),
        (39, {"success": 0.85}, []),
        (39, {"success": 0.8}, ["success"]),
    ],
)
def test_accuracy_may_move_by_rounding_but_no_further(trials, change, failing):
    old = SCORES | {"trials": trials}
    baselines = {"suite": {"joint": {"one": old, "not run": SCORES | {"success": 0.0}}}}
    found = check.compare_accuracy({"suite": {"joint": {"one": old | change, "new": SCORES}}}, baselines)
    assert regressions(found) == [f"suite, joint, {name}" for name in failing]


def test_loops_are_told_apart_in_assembly():
    listing = """
.LBB0_1:
	vaddss	%xmm0, %xmm1, %xmm1
.LBB0_2:
	vfmadd231ps	(%rax), %ymm0, %ymm1
	vmulps	%ymm0, %ymm1, %ymm1
	jne	.LBB0_2
	jl	.LBB0_1
	vaddps	%zmm0, %zmm1, %zmm1
	je	.LBB0_3
.LBB0_3:
	vmulsd	%xmm0, %xmm1, %xmm1
	jne	.LBB0_3
"""
    assert describe_loops(listing) == {"vector": 1, "scalar": 1, "instructions": 2, "bits": 256}


def test_every_switch_is_a_valid_change():
    changes = accuracy.switches()
    assert "follow_camera=false" in changes
    assert {change.split("=")[0] for change in changes} <= set(vars(method_class("joint").config_class()))
    for change in changes:
        accuracy.Entry(change=change).create()


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "walkers"
    write_sequence(folder / "pair", synthetic.crossing(2, (160, 120), 30))
    return folder


class Still:
    """Reports each box where it was given, and claims only the first."""

    def __init__(self):
        self.boxes = {}
        self.remove = self.boxes.pop

    def add(self, frame, id, box):
        self.boxes[id] = box

    def update(self, frame):
        return {id: (box, id == 1) for id, box in self.boxes.items()}


def test_figures_of_a_tracker_that_never_moves(tmp_path):
    walkers = [
        synthetic.Walker(synthetic.steady((10, top), (speed, 0)), (30, 40))
        for top, speed in ((5, 2), (70, 0))
    ]
    sequence = write_sequence(tmp_path / "one leaves", synthetic.Scene(walkers, (160, 120), 26))
    attempt = Attempt(sequence, Still)
    for number, frame in enumerate(sequence.frames()):
        attempt.step(number, frame)
    # At a distance d the overlap is (30 - d) / (30 + d): above 0.5 for 4 frames, and above 0.3 for 8.
    expected = {"success": 29 / 50, "trust": 8 / 25, "claimed": 4 / 29, "error": 13, "lost": 1, "trials": 2}
    assert {name: attempt.figures()[name] for name in expected} == pytest.approx(expected)


def test_a_sequence_a_suite_and_a_folder_of_suites_are_found(suite):
    for folder in (suite / "pair", suite, suite.parent):
        assert find_suites(folder) == {"walkers": [Sequence(suite / "pair")]}
    with pytest.raises(fmda.FmdaError, match="no sequence or suite named trio"):
        find_suites(suite, ["trio"])


def test_results_merge_by_section(tmp_path):
    results.merge(tmp_path / "all.json", {"a": {"rows": {"old": 1}}, "b": {"rows": {"kept": 2}}})
    results.merge(tmp_path / "all.json", {"a": {"rows": {"new": 1 / 3}}})
    assert results.load(tmp_path / "all.json") == {
        "a": {"rows": {"new": 0.33333}},
        "b": {"rows": {"kept": 2}},
    }


def test_from_a_run_to_the_docs_and_a_failing_check(suite, tmp_path, capsys):
    latest, baselines, page = tmp_path / "latest.json", tmp_path / "baselines.json", tmp_path / "page.md"
    checking = ["check", "--accuracy", str(suite), "--baselines", str(baselines), "--workers=1"]
    assert main(checking) == 2
    assert main(["accuracy", "--data", str(suite), "--json", str(latest), "--workers=1"]) == 0
    page.write_text("before\n<!-- perf:accuracy -->\nstale\n<!-- /perf -->\nafter\n")
    assert (
        main(["publish", "--json", str(latest), "--baselines", str(baselines), "--docs", str(tmp_path)]) == 0
    )
    text = page.read_text()
    assert text.startswith("before") and text.endswith("after\n") and "stale" not in text
    assert "| walkers | joint | 2 |" in text
    better = json.loads(baselines.read_text())
    better["accuracy"]["rows"]["walkers"]["joint"]["pair"]["iou"] += 0.5
    baselines.write_text(json.dumps(better))
    assert main(checking) == 1
    said = capsys.readouterr().out
    assert "REGRESSED walkers, joint, iou" in said and "\n1 of " in said


def test_a_quick_run_is_not_published(tmp_path):
    results.merge(tmp_path / "quick.json", {"scaling": {"partial": True, "rows": {}}})
    paths = [
        f"--{name}={tmp_path / file}"
        for name, file in (("json", "quick.json"), ("baselines", "b"), ("docs", ""))
    ]
    assert main(["publish", *paths]) == 2
    assert not (tmp_path / "b").exists()


def test_the_docs_show_the_committed_baselines():
    texts = tables.tables(results.load(results.BASELINES))
    for name in ("performance.md", "accuracy.md"):
        page = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert "<!-- perf:" in page and tables.filled(page, texts) == page


@pytest.fixture(scope="module")
def referee():
    """An independent implementation of the protocol, which comes with the real sequences."""
    path = SHARED / "bench" / "referee.py"
    if not path.exists():
        pytest.skip("the real sequences are not here")
    spec = importlib.util.spec_from_file_location("referee", path)
    module = sys.modules["referee"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module
    del sys.modules["referee"]


@pytest.mark.parametrize("variant", ["", *VARIANTS])
@pytest.mark.parametrize("name", ["crowd/MOT16-09", "crowd/TUD-Campus", "single/Deer"])
def test_trials_are_the_referees(referee, name, variant):
    ours, theirs = (
        plan(Sequence(SHARED / "data" / name), variant),
        referee.plan_clips(SHARED / "data" / name, {variant}),
    )
    assert [[(one.id, one.first, one.last) for one in clip] for clip in ours] == [
        [(id, one.first, one.last) for id, one in clip.items()] for clip in theirs
    ]
    for clip, other in zip(ours, theirs, strict=True):
        for trial in clip:
            np.testing.assert_array_equal(trial.truth[trial.last], other[trial.id].truth[trial.last])


@pytest.mark.parametrize(("name", "variant"), [("crowd/Jogging", "half-rate"), ("single/Couple", "grey")])
def test_figures_are_the_referees(referee, name, variant):
    (ours,) = accuracy.score_sequence(
        Sequence(SHARED / "data" / name), [accuracy.Entry(variant=variant)]
    ).values()
    theirs = referee.run_sequence(SHARED / "data" / name, referee.Fmda, {variant})
    assert ours | {"ms": 0} == pytest.approx(theirs | {"ms": 0})
