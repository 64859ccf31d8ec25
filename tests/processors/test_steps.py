"""No event asks for unbounded work: a large correction goes out in steps, and other messages pass between them."""

from collections import deque

import msgspec
import pytest
from msgspec.structs import replace

from domain import processor
from domain.agent import decide as agent
from domain.agent.facts import RatingChanged
from domain.challenge import attempts, standing
from domain.challenge.facts import (
    AttemptClosed,
    AttemptReassigned,
    AttemptRestated,
    CorrectionProgressed,
    HealthAssessed,
    ResultAccepted,
)
from domain.cloudevents import parse
from domain.messages import EVERYONE, AdoptPolicy, Letter, Post
from domain.policy import policy_from
from domain.policy.ratings import RatingPolicy
from domain.rating.elo import game_of, rate
from domain.views import Cause, Standing
from streams import engine
from streams.engine import Shard
from streams.journal import decode_entry, encode_entry
from streams.topology import PROCESSORS, route
from tests.builders import MANUAL, NOW, START, Run, Story

STEP = 10


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    for module in (processor, standing, attempts, engine):
        monkeypatch.setattr(module, "STEP", STEP)


class Partition:
    """A challenge partition whose letters to itself queue in its inbox, as they do on Kafka."""

    def __init__(self, story):
        self.story, self.sent, self.journal = story, 0, []
        self.shard = Shard(PROCESSORS["challenge"])
        adopt = AdoptPolicy(policy_from(MANUAL).as_dict())
        self.inbox = deque([Letter("challenge", EVERYONE, Cause("test", "policy", "", START), adopt)])

    def batch(self):
        """Handles what is in the inbox and what the story has added since, and returns the facts committed."""
        for event in self.story.events[self.sent :]:
            self.inbox += route(parse(msgspec.json.encode(event), NOW), event["id"])
        self.sent = len(self.story.events)
        while self.inbox:
            if (letter := self.inbox.popleft()).to == "challenge":
                self.shard.handle(letter)
        self.shard.settle()
        output = self.shard.take()
        self.inbox += [letter for letter in output.letters if letter.to == "challenge"]
        self.journal += [encode_entry(entry, "test") for entry in output.entries]
        return [entry.fact for entry in output.entries]

    def drain(self):
        batches = [self.batch()]
        while self.inbox:
            batches.append(self.batch())
        return batches

    def crash(self):
        self.shard = Shard(PROCESSORS["challenge"])
        for value in self.journal:
            self.shard.fold(decode_entry(value))

    def statuses(self, challenge="c1"):
        return [each.standing.status for each in self.shard.subjects[challenge].attempts]


def played(*challenges, count=45):
    story = Story()
    for challenge in challenges:
        story.publish(challenge)
        for number in range(count):
            story.score(20 + number, f"agent-{number % 4}", challenge)
    partition = Partition(story)
    partition.drain()
    return story, partition


def most(kind, batches):
    return max(sum(isinstance(fact, kind) for fact in batch) for batch in batches)


def test_a_quarantine_goes_out_a_step_at_a_time_and_records_its_progress():
    story, partition = played("c1")
    story.quarantine()

    batches = partition.drain()

    assert most(AttemptRestated, batches) == STEP and partition.statuses() == ["excluded"] * 45
    progress = [fact.left for batch in batches for fact in batch if isinstance(fact, CorrectionProgressed)]
    assert progress == [45, 35, 25, 15, 5, 0]


def test_a_quarantine_begins_with_the_newest_attempts_and_its_release_with_the_oldest():
    story, partition = played("c1")
    story.quarantine()
    partition.batch(), partition.batch()
    assert partition.statuses() == ["counted"] * 35 + ["excluded"] * STEP

    partition.drain()
    story.release()
    partition.batch(), partition.batch()
    assert partition.statuses() == ["counted"] * STEP + ["excluded"] * 35


def test_an_agent_hears_of_a_step_in_one_letter_of_bounded_size(monkeypatch):
    monkeypatch.setattr(standing, "_IN_A_LETTER", 2)
    story, partition = played("c1", count=9)
    story.quarantine()
    for letter in route(parse(msgspec.json.encode(story.events[-1]), NOW), "test"):
        partition.shard.handle(letter)

    sizes = [(it.key, len(it.message.standings)) for it in partition.shard.take().letters if it.to == "agent"]
    assert sizes == [("agent-0", 2), ("agent-0", 1), ("agent-1", 2), ("agent-2", 2), ("agent-3", 2)]


def test_a_neighbour_is_not_kept_waiting():
    story, partition = played("c1", "c2")
    story.quarantine()
    partition.batch()
    story.score(50, challenge="c2")

    assert most(ResultAccepted, [partition.batch()]) == 1 and "counted" in partition.statuses()


def test_many_corrections_at_once_share_a_batch_of_bounded_size():
    story, partition = played(*(names := [f"c{number}" for number in range(6)]))
    for name in names:
        story.quarantine(name)

    assert most(AttemptRestated, partition.drain()) == STEP
    assert {status for name in names for status in partition.statuses(name)} == {"excluded"}


@pytest.mark.parametrize("steps", range(6))
def test_an_order_that_overtakes_another_ends_right_and_survives_a_crash_after_every_batch(steps):
    story, partition = played("c1")
    story.quarantine()
    for _ in range(1 + steps):
        partition.batch()
    story.score(50)
    story.void(until=story.events[21]["time"])
    story.release()

    partition.batch()
    while partition.inbox:
        partition.crash()
        partition.batch()

    assert partition.statuses() == ["voided"] * 20 + ["counted"] * 26
    assert partition.shard.subjects["c1"].health.attempts == 26


def test_ratings_are_as_if_a_large_voided_challenge_had_never_been_played():
    story, _ = played("c1", "c2")
    story.void(version=1)
    without = [event for event in story.events if event["data"]["challenge_id"] == "c2"]

    assert story.run(MANUAL).ratings == Run(without, MANUAL).ratings


def test_a_long_reason_is_not_copied_for_each_attempt():
    story, _ = played("c1", count=3)
    story.quarantine(reason="why " * 1024)

    run = story.run(MANUAL)

    assert {len(each["reason"]) for each in run.standings().values()} == {standing.MAX_REASON}
    assert run.health().quarantines[0].reason == "why " * 1024


def test_events_held_for_a_challenge_are_released_in_steps_and_nothing_overtakes_them():
    story = Story()
    story.scores([50] * 35)
    story.quarantine()
    story.publish()
    story.release()
    partition = Partition(story)

    assert most(ResultAccepted, partition.drain()) == STEP
    assert partition.statuses() == ["counted"] * 35
    assert [each.ended is not None for each in partition.shard.subjects["c1"].quarantines] == [True]


def test_open_attempts_time_out_in_steps():
    story = Story()
    story.publish()
    for _ in range(35):
        story.start()
    story.wait(days=1)
    story.tick()
    partition = Partition(story)

    assert most(AttemptClosed, partition.drain()) == STEP
    assert not partition.shard.subjects["c1"].deadlines


def test_a_backdated_fix_reassigns_the_attempts_that_overtook_it_in_steps():
    story, partition = played("c1")
    story.command("challenge.fix_applied", kind="content", time=story.events[5]["time"])

    assert most(AttemptReassigned, partition.drain()) == STEP
    assert partition.statuses() == ["voided"] * 5 + ["counted"] * 40


def test_a_new_policy_reaches_a_large_partitions_challenges_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(engine, "FACTS_IN_A_BROADCAST", 1000)
    _, partition = played(*(f"c{number}" for number in range(7)), count=3)
    adopt = AdoptPolicy(policy_from({"attempts": {"solved_above": 10}}).as_dict())
    partition.inbox.append(Letter("challenge", EVERYONE, Cause("test", "another", "", NOW), adopt))

    told = [[fact.health.challenge_id for fact in it if isinstance(fact, HealthAssessed)] for it in partition.drain()]

    assert told == [["c0", "c1"], ["c2", "c3"], ["c4", "c5"], ["c6"]]


def test_a_long_ledger_is_folded_again_once_for_the_corrections_that_meet_in_its_step(monkeypatch):
    monkeypatch.setattr(agent, "_LONG_REPAIR", 40)
    shard, cause = Shard(PROCESSORS["agent"]), Cause("test", "1", "", START)
    games = [Standing("c1", f"a{n:03}", "bot", "counted", n % 100, 1500, START, 1) for n in range(200)]

    def batch(*messages):
        for message in messages:
            shard.handle(Letter("agent", "bot", cause, message))
        shard.settle()
        output = shard.take()
        ratings = [it.fact.rating.rating for it in output.entries if isinstance(it.fact, RatingChanged)]
        return ratings, [letter.message for letter in output.letters]

    batch(*map(Post, games))
    waiting, (step,) = batch(Post(replace(games[0], status="voided", revision=2)))

    assert waiting == []
    assert batch(Post(replace(games[1], status="voided", revision=2))) == ([], [])
    waiting, (step,) = batch(step)  # more corrections may follow the second
    assert (waiting, batch(step)) == ([], ([rate(map(game_of, games[2:]), RatingPolicy())], []))
