"""Export, then restore into more partitions: how a deployment moves or grows."""

import asyncio
import gzip
import json
import re

import pytest

from domain.errors import UserError
from streams.kafka.dead_letters import read_dead_letters
from streams.kafka.reader import reading
from streams.replay.archive import restore
from tests.builders import Story
from tests.readmodels.eventful import eventful
from tests.readmodels.live import Live


@pytest.fixture(scope="module")
def archive(history):
    history.run("export", history.folder / "history.jsonl.gz")
    return history.folder / "history.jsonl.gz"


async def records_of(connection, topic):
    async with reading(connection) as reader:
        partitions = await reader.partitions([f"{connection.prefix}.{topic}"])
        spans = reader.read(await reader.beginnings(partitions), await reader.marks(partitions))
        return [record async for fetched in spans for span in fetched for record in span.records]


def latest(live, topic):
    return {each.key: json.loads(each.value) for each in asyncio.run(records_of(live.settings.connection(), topic))}


def without_origins(report):
    return report | {"rejected": sorted(each["reason"] for each in report["rejected"])}


async def dead_letters_point_at_their_inputs(connection):
    inputs = {f"{it.topic}:{it.partition}:{it.offset}": it.value for it in await records_of(connection, "events")}
    return [inputs[each.origin] == each.original.value async for each in read_dead_letters(connection)]


def test_a_restore_into_more_partitions_gives_the_same_system_and_workers_carry_on(
    history, archive, stack, tmp_path, monkeypatch
):
    with stack.deployment(partitions=3) as settings:
        moved = Live(settings, tmp_path)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(restore.Placement, "checkpoints", lambda _: 1 / 0)
            moved.run("restore", archive)  # one that fails at the last step leaves nothing, but moves every offset

        moved.run("restore", archive)

        before = moved.json("status")
        assert without_origins(before) == without_origins(history.json("status"))
        for feed in ("ratings", "attempt-status", "matchmaking", "challenge-health", "rotation"):
            assert latest(moved, feed) == latest(history, feed) != {}
        assert asyncio.run(dead_letters_point_at_their_inputs(settings.connection())) == [True, True]
        with pytest.raises(UserError, match="is not empty"):
            moved.run("restore", archive)

        story = Story(eventful().now)
        story.publish("never-published", id="new-1")  # frees what was held
        story.void("ada-0", challenge="plain", id="new-2")
        story.events.append(eventful().events[9])
        with moved.worker():
            moved.send(story)
            assert moved.run("replay", "--verify").exit_code == 0
        after = moved.json("status")
        statuses = asyncio.run(records_of(settings.connection(), "attempt-status"))

    assert len({(each.key, each.partition) for each in statuses}) == len({each.key for each in statuses})

    gained = {outcome: count - before["events"][outcome] for outcome, count in after["events"].items()}
    assert gained == {"applied": 3, "duplicate": 1, "pending": -1, "rejected": 0}
    ada = [next(it for it in each["agents"] if it["agent_id"] == "ada") for each in (before, after)]
    assert ada[0]["rated_attempts"] == ada[1]["rated_attempts"] and ada[0]["rating"] != ada[1]["rating"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.rindex(b"\n", 0, -1) + 1], "incomplete: it ends before its seal"),
        (lambda text: text[: len(text) // 2], "incomplete"),
        (lambda text: text.replace(b'"score":12.0', b'"score":92.0'), "has been changed"),
        (lambda text: text + text, "has been changed"),
        (lambda text: re.sub(rb'"format":\d+', b'"format":99', text, count=1), "format 99"),
        (lambda text: b"", "is not an archive"),
        (lambda text: eventful().lines(), "is not an archive"),
    ],
)
def test_a_damaged_archive_is_refused_before_anything_is_written(history, archive, tmp_path, damage, message):
    (tmp_path / "damaged.jsonl").write_bytes(damage(gzip.decompress(archive.read_bytes())))

    with pytest.raises(UserError, match=message):
        history.run("restore", tmp_path / "damaged.jsonl")


def test_a_cut_gzip_file_is_refused(history, archive, tmp_path):
    (tmp_path / "cut.jsonl.gz").write_bytes(archive.read_bytes()[:-20])

    with pytest.raises(UserError, match="incomplete or damaged"):
        history.run("restore", tmp_path / "cut.jsonl.gz")


def test_no_archive_is_written_while_events_wait(settings, tmp_path):
    live = Live(settings, tmp_path)
    live.run("init")
    (tmp_path / "events.jsonl").write_bytes(eventful().lines())
    live.run("send", tmp_path / "events.jsonl")

    with pytest.raises(UserError, match="Check that a worker runs"):
        live.run("export", tmp_path / "history.jsonl", "--timeout", 0.5)
    assert not list(tmp_path.glob("history*"))
