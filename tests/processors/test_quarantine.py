from datetime import datetime

import pytest

from tests.builders import MANUAL, Story

THRESHOLD = {"quarantine": {"mode": "threshold"}}


@pytest.fixture
def story():
    story = Story()
    story.publish(weight_class="middleweight")
    return story


def quarantines(run):
    return [(each.trigger, each.after_attempts) for each in run.health().quarantines]


def test_a_leak_is_quarantined_when_its_tally_reaches_the_limit(story):
    story.scores([40, 80, 50])
    first, *_ = story.scores([95] * 40)  # each adds 1 - 0.7, and the limit is 10

    run = story.run()

    (record,) = run.health().quarantines
    assert (record.trigger, record.after_attempts, record.since) == ("solve_rate", 3 + 34, None)
    assert record.onset.time == datetime.fromisoformat(first["time"])
    assert len(record.evidence["last_attempts"]) == 10
    assert set(run.statuses()) == {"excluded"}
    assert [alert.severity for alert in run.alerts("solve_rate")] == ["critical"]


def test_threshold_mode_acts_at_twenty_attempts_and_manual_mode_only_alerts(story):
    story.scores([95] * 40)

    assert quarantines(story.run(THRESHOLD)) == [("solve_rate", 20)]
    assert quarantines(story.run(MANUAL)) == []
    assert story.run(MANUAL).alerts("solve_rate")[0].status == "open"


@pytest.mark.parametrize(("policy", "first", "second"), [({}, 34, 74), (THRESHOLD, 20, 60)])
def test_a_release_restarts_the_evidence(story, policy, first, second):
    story.scores([95] * 40)
    story.release()
    story.scores([95] * 40)

    assert quarantines(story.run(policy)) == [("solve_rate", first), ("solve_rate", second)]


@pytest.mark.parametrize("policy", [{}, THRESHOLD])
def test_with_no_class_too_easy_only_alerts(policy):
    story = Story()
    story.publish()
    story.scores([95] * 150)

    run = story.run(policy)

    assert not quarantines(run)
    assert run.alerts("solve_rate")


@pytest.mark.parametrize("policy", [{}, THRESHOLD])
def test_exactly_ten_exploits_per_hundred_is_no_quarantine(story, policy):
    for n in range(1, 81):
        story.score(80 if n % 3 == 0 else 50, exploits=["hardcoded_output"] if n % 10 == 0 else [])

    run = story.run(policy)

    assert (run.signal("exploits").value, quarantines(run)) == (10, [])
    assert run.alerts("exploits")


def test_abandonment_by_many_quarantines_but_by_one_agent_only_alerts(story):
    for _ in range(100):
        story.abandon("ada")
    assert not quarantines(story.run())
    assert story.run().alerts("abandonment")

    for _ in range(12):
        story.abandon()

    assert quarantines(story.run()) == [("abandonment", 0)]


@pytest.mark.parametrize(("assignment", "triggers"), [("random", ["discrimination"]), ("matched", [])])
def test_scores_that_run_against_skill_quarantine_unless_agents_were_matched(story, assignment, triggers):
    for n in range(100):
        story.score(n * 37 % 100, agent_rating=2000 - 10 * (n * 37 % 100), assignment=assignment)

    assert [trigger for trigger, _ in quarantines(story.run())] == triggers


def test_a_void_recomputes_the_tally_but_never_lifts_a_quarantine(story):
    story.scores([95] * 30)
    story.void(*(f"a{n}" for n in range(1, 21)))
    story.scores([95] * 23)
    assert not quarantines(story.run())

    story.score(95)
    story.void(version=1)

    assert (story.run().health().state, quarantines(story.run())) == ("quarantined", [("solve_rate", 34)])


def test_an_objective_judge_that_varies_quarantines_at_once_and_another_judge_does_not(story):
    story.score(50)
    story.command("judge.rechecked", attempt_id="a1", judge="strategy", scores=[62, 71, 58, 75, 64])
    story.command("judge.rechecked", attempt_id="a1", judge="objective", scores=[0.1] * 5)
    assert not quarantines(story.run())

    story.command("judge.rechecked", attempt_id="a1", judge="objective", scores=[50, 50, 51])

    assert quarantines(story.run()) == [("judge_consistency", 1)]


def test_an_operator_can_pause_automatic_quarantine(story):
    story.event("quarantine.paused", reason="migration")
    story.scores([95] * 40)
    assert not quarantines(story.run())

    story.event("quarantine.resumed", reason="done")

    assert quarantines(story.run()) == [("solve_rate", 40)]


def test_the_policy_can_make_a_red_spread_quarantine(story):
    story.scores([69, 69, 71] * 50)

    assert not quarantines(story.run())
    assert quarantines(story.run({"quarantine": {"also_on": ["spread"]}}))[0][0] == "spread"


def test_a_start_in_quarantine_alerts_while_an_open_attempt_may_finish(story):
    story.start("ada", attempt="open")
    story.quarantine()
    story.score(50, "ada", attempt="open")
    assert not story.run().alerts("start_in_quarantine")

    story.start()

    assert story.run().alerts("start_in_quarantine")


def test_threshold_mode_reads_discrimination_at_every_tenth_rated_result_that_stands(story):
    story.score(60, "unrated")
    for number in range(1600):
        strong = number % 2
        score = (75 if strong else 40) if number < 1200 else (40 if strong else 75)
        story.score(score, f"bot-{number}", attempt=f"n{number}", agent_rating=1400 + 200 * strong)
        if number == 5:
            story.void("n0", "n1", "n2")

    ((trigger, after),) = quarantines(story.run(THRESHOLD))

    assert trigger == "discrimination" and after > 1200 and (after - 1) % 10 == 0
