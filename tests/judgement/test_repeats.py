"""Evidence from agents who retry: each is its own control, and no few of them can make a case."""

from datetime import timedelta
from itertools import product
from math import log
from random import Random

import msgspec
import numpy as np
import pytest

from benchmarks.detection import finding, play, season_of
from domain.cloudevents import parse
from domain.quality.elsewhere import OtherAttempts, common_gains
from gauntlet.simulator.faults import FAULTS as PLANTED
from streams.engine import Shard
from streams.topology import PROCESSORS, route
from tests.builders import NOW, Story
from tests.judgement.daily import AGENTS, ONSET, broken, daily, day, leaked, pages

MOOD = Random(2)
FAULTS = {  # what happens, the trigger and cause that it should get, and the rounds that it may take
    "break": (broken, "solve_rate", "broken_sandbox", 2),
    "leak": (leaked, "solve_rate", "contamination", 4),
    "exploit": (lambda agent, score: {"score": score, "exploits": ["sniffing"]}, "exploits", "exploit_vector", 2),
    "giving up": (lambda agent, score: None, "abandonment", "broken_sandbox", 2),
}


def quarantined(run):
    return [each.profile.challenge_id for each in run.report.challenges if each.health.quarantines]


@pytest.mark.parametrize(("change", "trigger", "cause", "rounds"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_quarantined_within_a_few_rounds_with_its_onset_and_one_page(change, trigger, cause, rounds):
    run = daily(change).run()

    (record,) = run.health().quarantines
    assert (record.trigger, record.root_cause, record.evidence["tally"]["source"]) == (trigger, cause, "repeats")
    assert day(ONSET) < record.time < day(ONSET + rounds)
    assert record.onset.earliest <= record.onset.time <= record.onset.latest
    assert abs(record.onset.time - day(ONSET)) < timedelta(days=1)
    assert run.alerts(trigger)[-1].onset == record.onset
    assert quarantined(run) == ["c1"] and pages(run) == [("c1", "trigger"), ("c1", "escalate")]


def test_scores_that_stop_following_skill_are_quarantined():
    run = daily(lambda agent, score: round(MOOD.gauss(56, 10)), days=22).run()

    assert [each.trigger for each in run.health().quarantines] == ["discrimination"]


def test_agents_who_were_always_alike_are_not_taken_to_have_been_levelled():
    records = play(season_of(1000, ["matchmaking"], agents=1000))

    assert [each.quarantined for each in records.values()] == [False] * 18


def test_in_a_crowd_a_suspicion_that_the_first_answer_left_open_does_not_wait_for_a_third_of_a_round():
    season = season_of(9007, list(PLANTED), agents=300)
    records = play(season)

    (fault,) = [each for each in season.truth.faults if each.root_cause == "impossible_requirement"]
    found = finding(records[fault.challenge_id], fault.root_cause, fault.since)
    assert found.quarantined and found.delay < 40


@pytest.mark.parametrize(
    ("score", "rating", "triggers"),
    [(95, 1800, []), (5, 1200, []), (95, 1500, ["solve_rate"]), (5, 1500, ["solve_rate"])],
)
def test_late_newcomers_who_are_far_stronger_or_weaker_than_those_who_repeat_make_no_case(score, rating, triggers):
    story, random = Story(), Random(3)
    story.publish(weight_class="middleweight")
    for number in range(120):
        for agent in random.sample(AGENTS, 4):
            story.score(round(random.gauss(60 + 2 * AGENTS.index(agent) - 5, 8)), agent, agent_rating=1500)
        if number >= 10:
            story.score(score, agent_rating=rating)

    assert [each.trigger for each in story.run().health().quarantines] == triggers


def test_a_break_of_a_pass_or_fail_challenge_needs_no_profile_and_is_not_blamed_on_a_rubric():
    run = daily(broken, pass_or_fail=True).run()

    assert [each.root_cause for each in run.health().quarantines] == ["broken_sandbox"]
    assert [each.signal for each in run.report.alerts] == ["solve_rate"]


def test_a_leak_needs_no_class_but_a_class_whose_limit_is_zero_is_not_quarantined():
    alert_only = {"classes": {"middleweight": {"too_many_limit": 0}}}

    assert quarantined(daily(leaked, weight_class=None).run()) == ["c1"]
    assert quarantined(run := daily(leaked).run(alert_only)) == []
    assert run.alerts("solve_rate")[0].severity == "high"


def test_two_rogues_cannot_quarantine_a_challenge_however_often_they_throw_it():
    story = daily(lambda agent, score: 0 if agent in AGENTS[-2:] else score)
    for agent in AGENTS[-2:] * 60:
        story.score(0, agent)

    run = story.run()

    assert quarantined(run) == pages(run) == []
    assert run.challenge().matchmaking.eligible


def test_one_organization_cannot_quarantine_a_challenge_but_as_many_agents_of_several_can():
    def thrown(organization):
        change = lambda agent, score: score if agent in AGENTS[:3] else 0  # noqa: E731
        return daily(change, fields=lambda agent, today: {"organization": organization(AGENTS.index(agent))}).run()

    assert quarantined(thrown(lambda number: "rogue" if number >= 3 else "honest")) == []
    assert quarantined(thrown(lambda number: f"lab-{number % 3}")) == ["c1"]


@pytest.mark.parametrize("outsiders", [0, 1])
def test_a_break_is_caught_where_one_organization_runs_all_or_nearly_all_agents(outsiders):
    def fields(agent, today):
        return {"organization": "guest" if AGENTS.index(agent) >= 12 - outsiders else "ours"}

    assert quarantined(daily(broken, fields=fields).run()) == ["c1"]


def test_an_upgrade_is_no_leak_and_what_it_outgrows_leaves_matchmaking_with_its_scores_and_no_page():
    story = daily(gain=lambda agent: 2.5, days=16)

    run = story.run()

    assert quarantined(run) == pages(run) == []
    assert run.health().outgrown and run.health().state == "active"
    assert (run.challenge().matchmaking.eligible, run.challenge().matchmaking.reason) == (False, "outgrown")
    assert set(run.statuses()) == {"counted"}
    story.tick()
    story.command("matchmaking.overridden")
    assert story.run().challenge().matchmaking.eligible


def improving_crowd(leak_from=None):
    """Eighty agents go ten times round five challenges, and each gains a little in every round."""
    story, random = Story(), Random(2)
    for challenge in range(1, 6):
        story.publish(f"c{challenge}", weight_class="middleweight")
    for today in range(10):
        story.now = max(story.now, day(today))
        for agent, challenge in random.sample(list(product(range(80), range(1, 6))), 400):
            score = random.gauss(52 + agent / 5 + 2.5 * today, 13)
            if leak_from and today >= leak_from and challenge == 1 and agent % 4:
                score = random.gauss(96, 2)
            story.score(round(min(score, 100)), f"bot-{agent}", f"c{challenge}")
    return story


def test_a_slow_gain_of_all_the_agents_is_no_leak_and_hides_none():
    assert quarantined(improving_crowd().run()) == []
    assert quarantined(improving_crowd(leak_from=6).run()) == ["c1"]


def test_the_common_gain_leaves_out_upgraded_agents_and_one_leak_elsewhere():
    """Agents 0 and 1 go from 50% to 60%, but to 100% on challenge 0. Agents 2 and 3 go to 100% on them all."""
    agent, challenge, time = np.array(list(product(range(4), range(3), range(2)))).T
    share = np.where(time == 0, 0.5, np.where((agent > 1) | (challenge == 0), 1, 0.6))
    attempts, rises = OtherAttempts(agent, challenge, time, share, 0 * time), np.array([0, 0, 0.9, 0.9])

    assert common_gains(attempts, 1, 0, rises, line=0.7) == pytest.approx((log(1.45 / 1.05), 0), abs=1e-5)
    assert common_gains(attempts, 1, 0, np.ones(4), line=0.7) == (0, 0)
    assert common_gains(OtherAttempts(*(it[challenge > 0] for it in attempts)), 1, 0, rises, line=0.7) == (0, 0)


def test_a_challenge_that_would_suit_a_lighter_class_stays_in_matchmaking():
    run = daily(gain=lambda agent: 0.8, days=16, weight_class="mythic").run({"quarantine": {"mode": "manual"}})

    assert run.signal("solve_rate").zone == "red"
    assert run.challenge().matchmaking.eligible and not run.health().outgrown


def test_with_no_other_challenge_only_a_named_version_tells_an_upgrade_from_a_leak():
    def upgraded(**options):
        return daily(gain=lambda agent: 2.5, challenges=["c1"], **options).run()

    assert quarantined(upgraded()) == ["c1"]
    assert quarantined(upgraded(fields=lambda agent, today: {"agent_version": str(today >= ONSET)})) == []


def test_a_leak_at_the_moment_of_an_upgrade_is_still_a_leak():
    run = daily(leaked, gain=lambda agent: 1.7 * (AGENTS.index(agent) % 4 == 0)).run()

    assert quarantined(run) == ["c1"] and not run.health().outgrown


@pytest.mark.parametrize("quarantine", [{"repeats": {"enabled": False}}, {"mode": "manual"}])
def test_a_challenge_that_everyone_fails_is_never_fair(quarantine):
    run = daily(broken, days=14).run({"quarantine": quarantine})

    assert quarantined(run) == [] and run.health().quality.status in ("poor", "critical")


def test_a_few_agents_lasting_strengths_are_no_model_bias():
    def fields(agent, today):
        return {"model_family": "ab"[agent in AGENTS[:2]], "agent_rating": 1500}

    run = daily(fields=fields).run()

    assert run.signal("model_bias").value > 0.8 and pages(run) == []


def test_a_hard_pass_or_fail_challenge_is_not_broken_for_going_unsolved_at_first():
    story = Story()
    story.publish(weight_class="mythic")
    for agent in AGENTS * 8:
        story.score(0, agent)

    assert quarantined(story.run()) == []


def test_a_backlog_is_judged_as_it_would_have_been_live():
    """Each processor takes its whole inbox in turn, so every attempt is in before any agent answers."""
    story = daily(leaked, days=30)
    shards = {name: Shard(processor) for name, processor in PROCESSORS.items()}
    letters = [it for event in story.events for it in route(parse(msgspec.json.encode(event), NOW), event["id"])]
    while letters:
        for letter in letters:
            shards[letter.to].handle(letter)
        for shard in shards.values():
            shard.settle()
        letters = [letter for shard in shards.values() for letter in shard.take().letters]

    challenge, (live,) = shards["challenge"].subjects["c1"], story.run().health().quarantines
    (late,) = challenge.quarantines
    assert abs(late.time - live.time) < timedelta(days=1) and abs(late.after_attempts - live.after_attempts) < 12
    assert abs(late.onset.time - live.onset.time) < timedelta(days=1)
    assert challenge.state == "quarantined" and "outgrown" not in challenge.alerts.live
    assert [key for key, each in shards["challenge"].subjects.items() if each.quarantines] == ["c1"]
