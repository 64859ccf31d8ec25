"""What a power cut leaves of a broker that does not flush, and how the ledgers are mended after such a loss."""

import json

import pytest

from domain.challenge.facts import AttemptRestated
from gauntlet.stack.kafka import Kafka
from integrations.feeds import publications
from streams.replay.archive import file, placement, restore
from streams.replay.archive.file import Recorded
from tests.builders import Story
from tests.faults.power import Power
from tests.faults.workers import Worker
from tests.kafka.live import Live
from tests.stack_fixtures import reached_on


def test_without_flushing_the_simulated_cut_loses_what_was_acknowledged(settings, tmp_path):
    kafka = Kafka(tmp_path / "kafka")
    power = Power(kafka)
    with kafka:
        Live(settings.model_copy(update=reached_on(kafka) | {"partitions": 1})).produce([Story().publish()])
        (segment,) = tmp_path.glob("kafka/node-1/data/*.events-0/*.log")
        assert segment.stat().st_size > 0

        assert power.cut() > 0 == segment.stat().st_size


@pytest.fixture(scope="module")
def history(stack, tmp_path_factory):
    """An archive in which `late` is published and scored, and `broken` quarantined, at the very end."""
    story, folder = Story(), tmp_path_factory.mktemp("history")
    for challenge in ("sound", "broken"):
        story.publish(challenge)
        for agent in ("ada", "bob"):
            story.score(90, agent, challenge)
    before = len(story.events)
    (
        story.quarantine("broken", id="last-1"),
        story.publish("late", id="last-2"),
        story.score(20, "ada", "late", id="last-3"),
    )
    with stack.deployment(partitions=1) as settings:
        live = Live(settings)
        with Worker(settings, folder):
            live.process(story.events[:before])
            earlier = ratings(live)
            live.process(story.events[before:])
            assert live.gauntlet("export", folder / "archive.jsonl").returncode == 0
            return folder / "archive.jsonl", earlier, ratings(live)


def ratings(live):
    return {agent: (pytest.approx(it["rating"]), it["rated_attempts"]) for agent, it in live.feed("ratings").items()}


@pytest.mark.parametrize(
    ("stage", "said"), [("agent", "does not count, but is rated"), ("challenge", "counts, but is not rated")]
)
def test_when_one_journal_has_lost_its_end_the_checks_say_so_and_mend_repairs_the_ratings(
    history, stack, tmp_path, monkeypatch, stage, said
):
    archive, earlier, final = history
    lines = list(file.contents(archive))
    own = [line for line in lines if isinstance(line, Recorded) and line.stage == stage]
    first = next(at for at, line in enumerate(own) if json.loads(bytes(line.event))["causeid"].startswith("last"))
    monkeypatch.setattr(restore, "contents", lambda _: (line for line in lines if line not in own[first:]))
    with stack.deployment(partitions=1) as settings:
        live = Live(settings)
        assert live.gauntlet("restore", archive).returncode == 0
        with Worker(settings, tmp_path):
            verified, doctor = live.gauntlet("replay", "--verify"), live.gauntlet("doctor")
            assert verified.returncode == 1 and said in verified.stdout
            assert "error    ledgers: The ledgers differ from the standings on 3 attempts" in doctor.stdout

            assert live.gauntlet("mend").returncode == 0

            assert ratings(live) == (final if stage == "agent" else earlier)
            assert live.gauntlet("replay", "--verify").returncode == 0


def test_a_rating_that_only_its_feed_has_lost_is_published_again(history, stack, tmp_path):
    archive, _, final = history

    with stack.deployment(partitions=1) as settings:
        live = Live(settings)
        live.gauntlet("restore", archive)
        oldest = live.read("ratings")[0]
        live.produce([{"key": oldest.key, "value": oldest.value}], "ratings")
        with Worker(settings, tmp_path):
            assert ratings(live) != final

            assert "the ratings feed lacks its latest rating" in live.gauntlet("mend").stdout

            assert ratings(live) == final


def test_a_standing_that_only_its_feed_has_lost_is_published_again(history, stack, tmp_path, monkeypatch):
    archive, _, final = history
    monkeypatch.setattr(placement, "publications", lambda it: publications(it) * (type(it.fact) is not AttemptRestated))

    with stack.deployment(partitions=1) as settings:
        live = Live(settings)
        live.gauntlet("restore", archive)
        with Worker(settings, tmp_path):
            assert {it["status"] for it in live.feed("attempt-status").values()} == {"counted"}

            assert "the attempt-status feed is wrong about" in live.gauntlet("mend").stdout

            assert [it["status"] for it in live.feed("attempt-status").values()].count("excluded") == 2
            assert ratings(live) == final
            assert live.gauntlet("replay", "--verify").returncode == 0
