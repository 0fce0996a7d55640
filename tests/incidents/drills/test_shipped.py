"""Plays each drill that ships, as a learner who always takes the engine's advice."""

import json
from collections import Counter
from itertools import combinations

import pytest

from diagnosis.analyses.budget.model import Figures, describe_model
from diagnosis.analyses.budget.plan import Load, plan
from diagnosis.facts.layer import Layer
from diagnosis.intake import SYNTHETIC_MARKER, redact_text
from diagnosis.workload_files.latency_report import report_on
from diagnosis.workload_files.text import TextFile
from incidents.drills.folders import shipped, shipped_files
from incidents.drills.playing import Player, best_next_check, roots_of
from incidents.drills.scenario import NOT_CAPTURED
from incidents.drills.topics import TOPICS
from tests.support.marks import some_of

each_drill = pytest.mark.parametrize("drill", shipped().values(), ids=list(shipped()))


def test_every_layer_has_two_and_every_topic_one():
    layers = Counter(each.layer for each in shipped().values())
    assert min(layers[layer] for layer in Layer) >= 2
    assert {topic for each in shipped().values() for topic in each.topics} == set(TOPICS)


@each_drill
def test_the_best_next_check_reaches_the_answer_within_five(drill):
    player, run = Player(drill), []
    found = player.diagnosis(run)
    assert not [row for row in found.rows if row.status == "supported"]
    while len(run) < 5 and (best := best_next_check(found)) and best.id not in run:
        run.append(best.id)
        found = player.diagnosis(run)
        if drill.cause in roots_of(found):
            break
    assert roots_of(found) == ([drill.cause] if drill.cause else [])
    assert player.is_enough(run)
    assert not drill.cause or found.leading.cause == drill.cause


@each_drill
def test_every_check_answers_and_none_shows_another_cause(drill):
    player = Player(drill)
    assert not [id for id in drill.checks if NOT_CAPTURED in drill.answer(id)[1]]
    assert roots_of(player.diagnosis(drill.checks)) == ([drill.cause] if drill.cause else [])
    player.check_playable()


@pytest.mark.parametrize("drill", some_of(shipped().values(), 4), ids=lambda drill: drill.id)
def test_no_smaller_set_of_checks_is_enough(drill):
    player = Player(drill)
    shortest = player.shortest_path
    assert shortest, "It can be solved without a check"
    assert player.is_enough(shortest)
    smaller = combinations(drill.checks, len(shortest) - 1)
    assert not any(map(player.is_enough, smaller))


@each_drill
def test_its_files_are_marked_and_survive_redaction(drill):
    files = shipped_files(drill.id)
    assert all(SYNTHETIC_MARKER in text for name, text in files.items() if name != "drill.toml")
    for text in [*drill.opening.values(), *(drill.answer(id)[1] for id in drill.checks)]:
        assert SYNTHETIC_MARKER in text
        assert redact_text(text, ()) == text


def test_the_five_samples_each_get_their_own_reading():
    readings = Player(shipped()["five-samples"]).diagnosis([]).readings
    said = {each.citations[0].evidence: each.conclusion for each in readings}
    assert said["1.csv"] == "Memory is held; no kernel ran during this sample."
    assert "82% of the sample time" in said["2.csv"]
    assert "Little memory is reported free" in said["3.csv"]
    assert "Activity is unknown" in said["4.csv"]
    assert "one hypothesis" in said["5.csv"]


def test_the_slow_requests_lesson_is_what_the_latency_analysis_finds():
    drill = shipped()["slow-requests"]
    found = report_on([TextFile("stages.csv", drill.opening["stages.csv"])]).breakdown
    stages = {each.name: each for each in found.stages}
    assert f"{stages['retrieval'].share:.0%} of each request in retrieval" in drill.lesson
    assert f"only {stages['generation'].best_case_speedup:.2f} times" in drill.lesson


def test_the_longer_context_is_refused_by_the_budget_too():
    drill = shipped()["longer-context"]
    text = drill.evidence["model.txt"]
    model = describe_model(json.loads(text[text.index("{") :]), Figures())
    assert f"{model.kv_bytes(1):,} bytes for each token" in drill.lesson
    assert plan(model, Load(gpu_memory="24GiB", context=8192, concurrency=1)).fits
    refused = plan(model, Load(gpu_memory="24GiB", context=131_072, concurrency=1))
    assert not refused.fits
    assert f"({refused.room_for_kv / 2**30:.2f} GiB)" in drill.outputs["previous-log"]
