"""The signals as the real processors feed them."""

import json

import msgspec
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.detection import finding, play
from domain.challenge.facts import HealthAssessed
from gauntlet.simulator import Plan, Season
from gauntlet.simulator.faults import FAULTS
from tests.builders import MANUAL, Story
from tests.signals.oracle import check_all
from tests.signals.samples import challenge, fed, score


@pytest.fixture
def story():
    story = Story()
    story.publish(tier=3, weight_class="middleweight")
    return story


def fields_of(attempt):
    return {
        "model_family": attempt.model_family,
        "iterations": attempt.iterations,
        "time_used_s": attempt.time_used_s,
        "components": attempt.components,
    }


@settings(max_examples=10, phases=[Phase.generate])
@given(st.integers(0, 1000), st.dictionaries(st.integers(0, 89), st.none() | st.integers(0, 100), min_size=3))
def test_after_voids_and_rescores_the_signals_are_those_of_the_corrected_history(seed, corrections):
    story, corrected = Story(), challenge(tier=3)
    story.publish(tier=3)
    for index, attempt in enumerate(fed(challenge(), 90, seed).scored):
        story.score(attempt.score, agent_rating=attempt.agent_rating, **fields_of(attempt))
        if (mark := corrections.get(index, attempt.score)) is not None:
            score(corrected, mark, prior=attempt.agent_rating, **fields_of(attempt))
    for index, mark in corrections.items():
        if mark is None:
            story.void(f"a{index + 1}")
        else:
            story.command("attempt.rescored", attempt_id=f"a{index + 1}", score=mark)

    check_all(story.run(MANUAL).health().signals, corrected)


def test_twenty_scores_of_55_from_five_agents_leave_no_nan(story):
    for index in range(20):
        story.score(55, f"bot-{index % 5}", agent_rating=1400 + 50 * (index % 5))

    health = story.run().health()

    assert health.signals["discrimination"].value is None
    assert 0 < health.quality.score < 100
    json.dumps(msgspec.to_builtins(health), allow_nan=False)


def test_neither_70_nor_a_minor_violation_on_95_is_solved(story):
    story.scores([70] * 5 + [70.5])
    story.scores([95] * 4, violation="minor")

    assert story.run().signal("solve_rate").value == 10


def test_exactly_ten_exploits_per_hundred_ask_for_hardening_and_do_not_quarantine(story):
    for _ in range(8):
        story.scores([85, 40, 55] * 3)
        story.score(90, exploits=["hardcoded_output"])

    run = story.run()

    assert (run.signal("exploits").value, run.health().state) == (10, "active")
    assert ["hardening against hardcoded_output" in alert.message for alert in run.alerts("exploits")] == [True]


def test_a_wavering_strategy_judge_is_red_and_does_not_quarantine(story):
    story.score(66)
    story.event("judge.rechecked", challenge_id="c1", attempt_id="a1", judge="strategy", scores=[62, 71, 58, 75, 64])

    run = story.run()
    reading = run.signal("judge_consistency")

    assert (reading.value, reading.detail["range"], reading.zone, run.health().state) == (47.5, 17, "red", "active")
    assert [(alert.owner, alert.severity) for alert in run.alerts("judge_consistency")] == [("rubric_team", "high")]


def test_one_agent_abandoning_a_hundred_times_alerts_halfway_and_does_not_quarantine(story):
    times = [story.abandon("quitter")["time"] for _ in range(100)]

    run = story.run()

    assert [msgspec.to_builtins(alert.opened) for alert in run.alerts("abandonment")] == [times[49]]
    assert run.health().state == "active"


def read_at(story):
    return sorted({fact.health.attempts for fact in story.run(MANUAL).facts(HealthAssessed)})


def test_a_backlog_on_a_sound_challenge_is_read_in_full_less_often_until_something_is_amiss(story):
    story.scores([85, 40, 55] * 130 + [85] * 60)

    assert read_at(story) == [0, 50, 100, 300, 398, 448, 450]


def test_a_signal_that_is_losing_ground_has_its_challenge_read_at_every_turn(story):
    """Scores stay as they were, so only the readings can show that attempts have begun to run out of time."""
    for at in range(800):
        story.score([85, 40, 55][at % 3], time_used_s=1500 + at % 7 * 100 if at < 200 else 3590)

    assert read_at(story)[:7] == [0, 50, 100, 300, 500, 550, 600]
    assert [msgspec.to_builtins(it.opened) for it in story.run(MANUAL).alerts("time_use")] == [
        story.events[600]["time"]
    ]


def test_agents_who_came_back_once_do_not_put_off_the_reading_of_a_short_history(story):
    for at in range(800):
        story.score([85, 40, 55][at % 3], f"bot-{at % 300}")

    assert read_at(story) == [0, 50, 100, 300, 500, 700, 800]


def test_a_sharp_fall_is_read_before_the_next_turn(story):
    for at in range(350):
        story.score([85, 40, 55][at % 3] if at < 300 else 0, f"bot-{at % 140}")

    assert next(at for at in read_at(story) if at > 300) <= 320


def test_a_simulated_season_pages_for_its_faults_and_for_nothing_else():
    plan = Plan(challenges=12, agents=300, attempts=4800, plant=list(FAULTS), onset=0.25, own_ratings=True)
    records = play(season := Season(plan))

    found = [finding(records[each.challenge_id], each.root_cause, each.since) for each in season.truth.faults]

    assert sum(each.right for each in found) >= 8
    assert [records[name].pages for name in season.truth.healthy] == [[], [], []]
