from datetime import timedelta
from random import Random

import pytest

from domain.challenge.facts import AttemptClosed
from domain.policy import Policy
from tests.builders import Story


def catalogue(size):
    story, names = Story(), [f"c{number}" for number in range(size)]
    for name in names:
        story.publish(name, tier=1)
    return story, names


def rounds(story, names, count, abandoned):
    """Each challenge gets this many attempts. `abandoned` is the chance of giving up, or one by challenge."""
    random = Random(len(story.events))
    for _ in range(count):
        for name in names:
            if random.random() < (abandoned.get(name, 0) if isinstance(abandoned, dict) else abandoned):
                story.abandon(challenge=name)
            else:
                story.score(random.uniform(40, 95), challenge=name)


def quarantined(run):
    return [each.profile.challenge_id for each in run.report.challenges if each.health.quarantines]


@pytest.mark.parametrize("mode", ["evidence", "threshold"])
def test_a_dead_runner_raises_one_alert_and_the_catalogue_stays_in_play(mode):
    story, names = catalogue(200)
    died = story.now
    for name in names * 20:
        story.start(challenge=name, time=died)
    story.wait(hours=2)
    story.tick()

    run = story.run({"quarantine": {"mode": mode}})

    assert [(each.signal, each.challenge_id, each.severity) for each in run.report.alerts] == [
        ("outage", None, "critical")
    ]
    assert all(each.matchmaking.eligible for each in run.report.challenges)


@pytest.mark.parametrize(("size", "struck", "abandoned"), [(3, 3, 1), (8, 8, 0.7), (60, 15, 1)])
def test_an_outage_is_seen_on_a_small_platform_and_on_part_of_a_large_one(size, struck, abandoned):
    story, names = catalogue(size)
    rounds(story, names, 5, 0)
    rounds(story, names, 25, dict.fromkeys(names[:struck], abandoned))

    run = story.run()

    assert len(run.alerts("outage")) == 1
    assert quarantined(run) == []


@pytest.mark.parametrize(("size", "broken"), [(1, 1), (2, 2), (12, 1), (12, 3)])
def test_a_few_broken_challenges_are_no_outage(size, broken):
    story, names = catalogue(size)
    rounds(story, names, 20, dict.fromkeys(names[:broken], 1))

    run = story.run()

    assert run.alerts("outage") == []
    assert quarantined(run) == sorted(names[:broken])


@pytest.mark.parametrize("abandoned", [0.15, 0.3])
def test_ordinary_abandonment_on_a_large_platform_is_no_outage(abandoned):
    story, names = catalogue(150)
    rounds(story, names, 8, abandoned)

    assert story.run(batch=100).alerts("outage") == []


def test_one_agent_cannot_declare_an_outage():
    story, names = catalogue(30)
    for name in names * 3:
        story.abandon("quitter", name)

    assert story.run().alerts("outage") == []


@pytest.mark.parametrize("batch", [7, 500])
def test_what_an_outage_left_on_a_tally_cannot_quarantine_afterwards(batch):
    story, names = catalogue(6)
    rounds(story, names, 11, 1)  # one short of the limit
    rounds(story, names[1:], 12, 0)
    for _ in range(3):
        story.abandon(challenge=names[0])

    run = story.run(batch=batch)

    assert quarantined(run) == []
    assert [alert.status for alert in run.alerts("outage")] == ["resolved"]


def test_a_challenge_that_stays_broken_after_an_outage_is_quarantined():
    story, names = catalogue(8)
    rounds(story, names, 14, 1)
    rounds(story, names, 30, {"c0": 1})

    run = story.run(batch=20)

    assert quarantined(run) == ["c0"]
    assert len(run.alerts("outage")) == 1


def test_casualties_reported_after_the_outage_are_excused():
    story, names = catalogue(7)
    rounds(story, names[1:], 5, 1)
    during = story.now
    rounds(story, names[1:], 5, 1)
    rounds(story, names[1:], 15, 0)
    for _ in range(14):
        story.abandon(challenge="c0", time=during)

    run = story.run(batch=20)

    assert quarantined(run) == []
    assert run.signal("abandonment", "c0").n == 0


def in_an_outage():
    story, names = catalogue(5)
    rounds(story, names, 13, 1)
    return story, names


def test_an_outage_alert_escalates_unless_it_is_acknowledged():
    ignored, seen = in_an_outage()[0], in_an_outage()[0]
    seen.event("alert.acknowledged", alert_id="outage-1", actor="ops")
    for story in ignored, seen:
        story.wait(hours=5)
        story.tick()

    assert [(each.status, each.owner) for each in ignored.run().alerts("outage")] == [("open", "quality_lead")]
    assert [(each.status, each.owner) for each in seen.run().alerts("outage")] == [("acknowledged", "sandbox_team")]


@pytest.mark.parametrize(("command", "statuses"), [("dismissed", ["dismissed"]), ("resolved", ["resolved", "open"])])
def test_an_outage_that_goes_on_alerts_again_if_resolved_but_not_if_dismissed(command, statuses):
    story, names = in_an_outage()
    story.event(f"alert.{command}", alert_id="outage-1")
    rounds(story, names, 15, 1)

    run = story.run()

    assert [alert.status for alert in run.alerts("outage")] == statuses
    assert quarantined(run) == []


def test_a_command_for_an_unknown_platform_alert_is_refused():
    story = Story()
    story.event("alert.resolved", alert_id="outage-9")

    assert story.run().reasons == ["data.alert_id: there is no alert 'outage-9'"]


def test_a_pause_stops_automatic_quarantine_until_it_is_resumed():
    story, names = catalogue(1)
    story.event("quarantine.paused", reason="maintenance")
    rounds(story, names, 20, 1)
    paused = story.run()
    story.event("quarantine.resumed", reason="done")
    rounds(story, names, 1, 1)

    assert (quarantined(paused), quarantined(story.run())) == ([], ["c0"])


def test_a_pause_or_resumption_that_changes_nothing_is_refused():
    story = Story()
    for command in "resumed", "paused", "paused":
        story.event(f"quarantine.{command}", reason="for the test")

    assert story.run().reasons == ["automatic quarantine is not paused", "automatic quarantine is already paused"]


def test_a_quarantine_for_abandonment_bears_the_time_of_the_attempt_that_tripped_it():
    story, _ = catalogue(2)
    rounds(story, ["c0"], 11, 1)
    story.score(50, challenge="c1", time=story.now + timedelta(days=1))
    story.abandon(challenge="c0")

    assert [each.time for each in story.run().health("c0").quarantines] == [story.now]


def test_after_an_outage_threshold_mode_counts_abandonment_afresh():
    story, names = catalogue(8)
    rounds(story, names, 30, 0)
    rounds(story, names, 14, 1)
    rounds(story, names, 50, {"c0": 1})

    run = story.run({"quarantine": {"mode": "threshold"}}, batch=8)

    (outage,), (quarantine,) = run.alerts("outage"), run.health("c0").quarantines
    lost = [it for it in run.facts(AttemptClosed) if outage.updated < it.time <= quarantine.time]
    assert quarantined(run) == ["c0"]
    assert len(lost) >= Policy().quarantine.min_attempts


def at_random(story, names, attempts, failing=(), scores=(50, 100)):
    """Twelve agents choose among the challenges. Returns the results on the failing ones, which are all 0."""
    random, failed = Random(len(story.events)), []
    for name in random.choices(names, k=attempts):
        event = story.score(0 if name in failing else random.uniform(*scores), f"bot-{random.randrange(12)}", name)
        failed += [event["data"]] * (name in failing)
    return failed


def share_left_out(run, results):
    statuses = {it["attempt_id"]: it["status"] for it in run.feed("attempt-status")}
    return sum(statuses[it["attempt_id"]] == "excluded" for it in results) / len(results)


def test_a_short_outage_of_a_large_catalogue_is_not_confined_to_the_challenges_that_showed_it_most():
    story, names = catalogue(150)
    at_random(story, names, 1500, scores=(30, 95))
    failed = at_random(story, names, 150, failing=names)
    at_random(story, names, 700, scores=(30, 95))

    run = story.run(batch=100)

    assert [alert.status for alert in run.alerts("outage")] == ["resolved"]
    assert share_left_out(run, failed) > 0.95


@pytest.mark.parametrize(("chosen", "pages"), [(False, 1), (True, 2)])
def test_challenges_that_show_a_confined_outage_late_join_it_unless_they_were_sound_meanwhile(chosen, pages):
    story, names = catalogue(70)
    at_random(story, names, 1200)
    at_random(story, names[: 70 if chosen else 55], 500, failing=names[:25])
    failed = at_random(story, names, 700, failing=names[:25] + names[55:])

    run = story.run(batch=50)

    assert len(run.alerts("outage")) == pages
    assert share_left_out(run, failed) > 0.9
