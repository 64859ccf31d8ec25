"""What happens to records between the fetch and the transaction. No broker is needed."""

import asyncio
import json
import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from aiokafka.structs import ConsumerRecord, TopicPartition
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from domain.messages import EVERYONE, ChallengeUpdate, Letter, Observation, Observed, Original, Pause, Suspected
from domain.policy import Policy
from domain.views import Cause
from streams.journal import decode_entry
from streams.kafka.clients import BATCH_BYTES
from streams.kafka.connection import Connection
from streams.kafka.letters import unpack
from streams.kafka.topics import Topics
from streams.runtime import intake
from streams.runtime.clock import Clock, tick
from streams.runtime.flow_control import FULL_BYTES, Backlog, Fetched, Scheduler
from streams.runtime.outbox import Outbox, Oversized
from streams.runtime.worker_context import WorkerContext
from tests.builders import NOW, START, Story

CONNECTION = Connection("unused:1")
WORKER = WorkerContext(CONNECTION, {topic.name: topic.partitions for topic in Topics(CONNECTION).all()}, {}, Policy())
SOURCE, CAUSE = TopicPartition("gauntlet.events", 0), Cause("test", "e1", "", START)


def record(offset=0, value=b"", key=None, headers=()):
    return ConsumerRecord(*SOURCE, offset, 0, 0, key, value, None, 0, len(value or b""), headers)


def fetched(start, end, value=b""):
    return Fetched(SOURCE, start, end, [record(offset, value) for offset in range(start, end)], end)


def written(outbox, suffix):
    return [it for place, records in outbox.records().items() if place.topic.endswith(suffix) for it in records]


def letters_in(outbox):
    return [letter for _, value, _ in written(outbox, "-inbox") for letter in unpack(value)]


def intake_of(*records, local=()):
    handler = intake.Intake(replace(WORKER, scheduler=Scheduler()), SOURCE, lambda: None)
    handler.backlog = Backlog(0, 0, lambda _: None, lambda: None)
    handler.backlog.add(Fetched(SOURCE, 0, len(records), list(records), len(records)))
    handler.begin(local)
    return handler


def records_of(events):
    return [record(offset, json.dumps(event).encode()) for offset, event in enumerate(events)]


def admitted(*arguments, **fields):
    async def take():
        while not await handler.decide(1):  # code is reduced in a thread, which may outlast one transaction
            await asyncio.sleep(0.01)

    handler = intake_of(record(0, *arguments, **fields))
    asyncio.run(take())
    return handler.outbox


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 10))))
def test_whatever_fetches_are_dropped_or_repeated_each_record_is_taken_once_in_order(spans):
    backlog = Backlog(0, 0, lambda _: None, lambda: None)

    for start, length in spans:
        backlog.add(fetched(start, start + length))

    assert [each.offset for each in backlog.take(FULL_BYTES)] == list(range(backlog.position))


def test_a_dropped_fetch_is_asked_for_again():
    asked = []
    backlog = Backlog(5, 5, asked.append, lambda: None)

    backlog.add(fetched(5, 7)), backlog.add(fetched(9, 9))

    assert asked == [5, 7]


def test_a_full_backlog_stops_the_fetching_until_there_is_room():
    asked = []
    backlog = Backlog(0, 0, asked.append, lambda: None)

    backlog.add(fetched(0, 6, bytes(FULL_BYTES // 6)))
    assert asked == [0, None]

    assert len(backlog.take(FULL_BYTES // 3)) == 2
    assert (asked, backlog.position, backlog.lag) == ([0, None, 6], 2, 4)


async def test_an_import_goes_on_in_the_order_of_its_events_and_holds_up_no_live_traffic():
    told = Story()
    told.scores([50] * 2000)
    earlier, later, live = (
        intake_of(*records_of(it)) for it in (told.events[:999], told.events[999:-1], told.events[-1:])
    )

    await intake.take_in([later, live, earlier], size=earlier.backlog.bytes + 100_000)

    assert (earlier.backlog.bytes, live.backlog.bytes) == (0, 0)
    assert 0 < later.outbox.messages < 500


def test_a_letter_for_a_later_stage_of_the_same_transaction_does_not_go_through_kafka():
    here = WORKER.inboxes["challenge"][0]
    outbox, letter = Outbox(WORKER, SOURCE, local=[here]), Letter("challenge", EVERYONE, CAUSE, Pause(True))

    outbox.post(letter)

    assert outbox.local_letters == {here: [letter]}
    assert sorted(place.partition for place in outbox.records()) == [1, 2, 3]


def test_an_inbox_record_holds_a_result_once_and_gives_it_both_parsed_and_as_it_arrived():
    value = json.dumps(Story().score(80, "a-memorable-agent")).encode()

    outbox = admitted(value, b"key", [("mine", b"1")])

    (letter,), ((_, stored, _),) = letters_in(outbox), written(outbox, "-inbox")
    assert stored.count(b"a-memorable-agent") == 1
    assert (letter.message.data.score, letter.message.original) == (80, Original(value, b"key", [("mine", b"1")]))


@pytest.mark.parametrize("tag", ["AskForm", "FormReported", "AskIfOutage", "OutageRuling"])
def test_a_retired_letter_in_an_unread_inbox_is_dropped_and_its_neighbours_are_kept(tag):
    kept = Letter("challenge", EVERYONE, CAUSE, Pause(True))

    assert unpack(msgpack.encode([["challenge", "c1", CAUSE, {"_type": tag, "outage": True}], kept])) == [kept]


def test_a_letter_for_everyone_reaches_every_partition():
    outbox = Outbox(WORKER, SOURCE)

    outbox.post(Letter("challenge", EVERYONE, CAUSE, Pause(True)))

    assert sorted(place.partition for place in outbox.records()) == [0, 1, 2, 3]


def test_a_long_list_of_observations_is_split_with_none_lost():
    attempts = [Observation(f"a{n}", "bot", START, 50.0, True) for n in range(30_000)]
    formats = [(f"style {n}", None, None) for n in range(20_000)]
    updates = [
        ChallengeUpdate(name, 1, 1500.0, False, True, START, attempts, "sorting", formats) for name in ("c1", "c2")
    ]
    outbox = Outbox(WORKER, SOURCE)

    outbox.post(Letter("platform", "platform", CAUSE, Observed(updates)))

    received = [each for letter in letters_in(outbox) for each in letter.message.updates]
    assert [each for update in received for each in update.attempts] == attempts * 2
    assert [each for update in received for each in update.formats] == formats * 2
    assert max(len(value) for _, value, _ in written(outbox, "-inbox")) < BATCH_BYTES + 10


def test_a_letter_too_large_for_kafka_fails_before_the_transaction():
    with pytest.raises(Oversized, match="the limit is 8,000,000"):
        Outbox(WORKER, SOURCE).post(Letter("challenge", "c1", CAUSE, Suspected("", None, None, "x" * 9_000_000, {})))


def test_a_wall_tick_is_ignored_for_30_seconds_after_imported_history_also_across_a_restart():
    event, checkpoint = Story().publish(), intake_of().checkpoint
    (history,) = letters_in(admitted(json.dumps(event | {"clock": event["time"]}).encode()))
    Clock("challenge", checkpoint, NOW).admits(history, NOW)

    restarted = Clock("challenge", checkpoint, NOW)

    assert not restarted.admits(tick("challenge", NOW), NOW + timedelta(seconds=29))
    assert restarted.admits(tick("challenge", NOW), NOW + timedelta(seconds=31))


def test_a_worker_that_is_behind_refreshes_its_views_every_five_seconds_and_otherwise_at_once():
    def refreshed_at(behind):
        clock = Clock("challenge", intake_of().checkpoint, NOW)
        return [at for at in range(1, 12) if clock.refresh(NOW + timedelta(seconds=at), 100, behind, busy=True)]

    assert refreshed_at(behind=True) == [5, 10]
    assert refreshed_at(behind=False) == list(range(1, 12))


def test_an_idle_worker_refreshes_a_few_views_at_a_time_with_no_pause_until_none_is_left():
    clock, soon = Clock("challenge", intake_of().checkpoint, NOW), NOW + timedelta(seconds=1)

    ticks = [clock.refresh(soon, stale, behind=False, busy=False) for stale in (15, 9, 3, 1)]

    assert [each and each.message.refresh for each in ticks] == [6, 6, 6, None]


def test_a_bug_in_the_intake_dead_letters_that_record(monkeypatch):
    monkeypatch.setattr(intake, "route", lambda *_: 1 / 0)

    (dead,) = admitted(json.dumps(Story().publish()).encode()).output.dead_letters

    assert dead.reason.startswith("a fault in Gauntlet: ZeroDivisionError")


async def test_transactions_go_on_while_code_is_fingerprinted_and_order_is_kept(monkeypatch):
    told, route, other_work, woken = Story(), intake.route, threading.Event(), asyncio.Event()
    told.score(1), told.attempt("submission.received", files={"a.py": "x = 1"}), told.score(2)

    def slow_route(event, *rest):
        assert event.id != "e2" or other_work.wait(10)
        return route(event, *rest)

    async def transaction():
        handler.begin(())
        await handler.decide(FULL_BYTES)
        return [letter.cause.id for letter in letters_in(handler.outbox)], handler.backlog.position

    monkeypatch.setattr(intake, "route", slow_route)
    handler = intake_of(*records_of(told.events))
    handler.wake = woken.set

    assert [await transaction(), await transaction()] == [(["e1"], 1), ([], 1)]
    other_work.set()
    await woken.wait()
    assert await transaction() == (["e2", "e3"], 3)


async def test_a_request_and_its_answer_fit_between_two_slices_of_deciding(monkeypatch):
    monkeypatch.setattr("streams.runtime.flow_control.SLICE_S", -1)
    done = []

    async def exchange():
        for _ in range(8):  # about the turns of the loop that aiokafka takes for one
            await asyncio.sleep(0)
        done.append("answered")

    await asyncio.gather(Scheduler().run(map(done.append, "ab")), exchange())

    assert done == ["a", "answered", "b"]


def test_a_record_with_huge_headers_is_refused_and_its_dead_letter_goes_without_them():
    outbox = admitted(json.dumps(Story().publish()).encode(), headers=[("padding", bytes(100_000))])

    ((_, _, headers),) = written(outbox, "dead-letters")
    assert [name for name, _ in headers] == ["origin", "reason", "truncated"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)
TIMES = st.sampled_from(
    ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00Z", "2026-03-01"]
)
NAMES = ["ce_specversion", "ce_id", "ce_type", "ce_time", "ce_clock", "traceparent", "gauntlet_refused", "origin"]


@st.composite
def mangled(draw):
    """A valid event with fields replaced, in either mode, and sometimes with bytes changed."""
    told = Story()
    told.publish(), told.score(50), told.void("a1"), told.fix(), told.tick()
    told.attempt("submission.received", files={"a.py": draw(st.text(max_size=20))})
    event = draw(st.sampled_from(told.events))
    extras = ["clock", "traceparent", "since", "from", "public_since", "iterations", "components", "tests"]
    for _ in range(draw(st.integers(0, 2))):
        part = draw(st.sampled_from([event, event["data"]] if isinstance(event["data"], dict) else [event]))
        part[draw(st.sampled_from([*part, *extras]))] = draw(JSON | TIMES)
    headers = draw(st.lists(st.tuples(st.sampled_from(NAMES), st.none() | st.binary(max_size=6)), max_size=1))
    if draw(st.booleans()):
        attributes = [(f"ce_{name}", str(it).encode(errors="replace")) for name, it in event.items() if name != "data"]
        event, headers = event["data"], attributes + headers
    value = bytearray(json.dumps(event).encode())
    for at, byte in draw(st.lists(st.tuples(st.integers(0, len(value) - 1), st.integers(0, 255)), max_size=1)):
        value[at] = byte
    return bytes(value), draw(st.none() | st.binary(max_size=4)), headers


@settings(max_examples=400)
@given(mangled() | st.tuples(st.none() | st.binary()))
def test_any_record_becomes_readable_letters_or_one_dead_letter_with_a_storable_entry(arrived):
    outbox = admitted(*arrived)

    letters, entries = letters_in(outbox), [decode_entry(it) for _, it, _ in written(outbox, "intake-events")]
    assert len(entries) == len(written(outbox, "dead-letters")) == (0 if letters else 1)
    for entry in entries:
        assert "a fault in Gauntlet" not in entry.fact.reason
        assert "\0" not in entry.fact.reason + entry.cause.source + entry.cause.id + entry.cause.type
