"""Decides where each line of an archive goes in a deployment that may have other names and more partitions."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from aiokafka.structs import TopicPartition
from msgspec.structs import replace

from domain.agent.facts import RatingChanged
from domain.events import DeadLettersCleared
from domain.facts import Applied, Rejected
from domain.journal import AnyFact, Entry
from domain.messages import EVERYONE
from domain.views import Cause
from integrations.feeds import HEADERS, publications
from streams.journal import decode_entry, encode_entry
from streams.kafka.checkpoints import Checkpoint, encode_checkpoint
from streams.kafka.clients import Record
from streams.kafka.topics import COMPACTED, Topics, origin_of, partition_of
from streams.replay.archive.file import Header, Message, Recorded

Placed = tuple[TopicPartition, Record]


class Placement:
    def __init__(self, header: Header, topics: Topics, partitions: Mapping[str, int]) -> None:
        self._header, self._topics, self._partitions = header, topics, partitions
        self._inputs = {name: name for name in header.inputs} | {header.inputs[0]: topics.events}
        self._shifts: dict[str, list[tuple[int, int]]] = defaultdict(list)  # from each old offset on, how far it moved
        self._ends: dict[TopicPartition, int] = {}
        self._sequences: Counter[TopicPartition] = Counter()  # of the entries with the empty key

    def is_input(self, line: Message | Recorded) -> bool:
        return isinstance(line, Message) and line.topic in self._inputs

    def input(self, message: Message) -> Placed:
        """It keeps its partition's number, and so its place among its neighbours."""
        return self._within(self._inputs[message.topic], message.partition), (
            message.key,
            message.value,
            message.headers,
        )

    def note_stored(self, partition: TopicPartition, messages: Sequence[Message], offsets: Sequence[int]) -> None:
        """Transactions leave gaps in offsets, so an input's new offset need not be its old one."""
        for message, offset in zip(messages, offsets, strict=True):
            shifts, shift = self._shifts[f"{message.topic}:{message.partition}"], offset - message.offset
            if not shifts or shifts[-1][1] != shift:
                shifts.append((message.offset, shift))
        self._ends[partition] = offsets[-1] + 1

    def records(self, line: Message | Recorded) -> Iterator[Placed]:
        """For a dead letter, or a journal entry. Every input must have been stored."""
        if isinstance(line, Message):
            headers = [(k, self._origin(v.decode()).encode() if k == "origin" else v) for k, v in line.headers]
            yield self._within(self._topics.dead_letters, line.partition), (line.key, line.value, headers)
            return
        entry = decode_entry(bytes(line.event))
        entry.cause = self._cause(entry.cause)
        self._move_origins_in(entry.fact)
        for journal in self._journals_for(entry, line):
            if entry.key == EVERYONE and line.stage != "intake":
                entry.sequence = self._sequences[journal] = self._sequences[journal] + 1
            yield journal, (entry.key.encode(), encode_entry(entry, f"gauntlet/{line.stage}/{journal.partition}"), ())
        # The other feeds are requests and notices. Published again, they would be acted on again.
        for each in publications(entry):
            if each.topic in COMPACTED:
                partition = self._by_key(self._topics.named(each.topic), each.partition_key)
                yield partition, (each.key.encode(), each.value, HEADERS)

    def checkpoints(self) -> Iterator[Placed]:
        """The intake goes on after the restored inputs. The processors need none: their inboxes are empty."""
        refused: Counter[TopicPartition] = Counter()
        for old in self._header.checkpoints:
            refused[self._within(self._inputs[old.topic], old.partition)] += old.refused
        for source, end in self._ends.items():
            checkpoint = Checkpoint(source.topic, source.partition, end, refused[source])
            yield self._topics.journal_of(source), (None, encode_checkpoint(checkpoint, "gauntlet/restore"), ())

    def _journals_for(self, entry: Entry, line: Recorded) -> list[TopicPartition]:
        topic = self._topics.journal(line.stage)
        if entry.key != EVERYONE:
            return [self._by_key(topic, entry.key)]
        if isinstance(entry.fact, Rejected):
            return [self._within(topic, line.partition)]
        # Every partition holds the policies, pauses and disqualifications. The first one's go to all the new ones.
        return [TopicPartition(topic, n) for n in range(self._partitions[topic])] if line.partition == 0 else []

    def _move_origins_in(self, fact: AnyFact) -> None:
        match fact:
            case RatingChanged():
                fact.causes = [self._cause(each) for each in fact.causes]
                fact.effects = [replace(each, cause=self._cause(each.cause)) for each in fact.effects]
            case Applied(data=DeadLettersCleared() as cleared):
                fact.data = replace(cleared, origins=[self._origin(each) for each in cleared.origins])

    def _cause(self, cause: Cause) -> Cause:
        return replace(cause, origin=self._origin(cause.origin)) if cause.origin else cause

    def _origin(self, old: str) -> str:
        """Where that input is now. What was not carried over is marked, so that nothing is ever resent to it."""
        place, _, offset = old.rpartition(":")
        shifts = self._shifts.get(place, [])
        if not (at := shifts and offset.isdecimal() and bisect(shifts, int(offset), key=lambda each: each[0])):
            return f"exported/{old}"
        topic, _, number = place.rpartition(":")
        return origin_of(self._within(self._inputs[topic], int(number)), int(offset) + shifts[at - 1][1])

    def _within(self, topic: str, number: int) -> TopicPartition:
        return TopicPartition(topic, number % self._partitions[topic])

    def _by_key(self, topic: str, key: str) -> TopicPartition:
        return TopicPartition(topic, partition_of(key, self._partitions[topic]))
