"""Compares what the challenges say of each attempt with the ledgers and the feeds, and makes events that mend them.

They differ only if Kafka has lost records that it had acknowledged, or a letter between them was dead-lettered.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import UTC, datetime
from sys import intern
from typing import NamedTuple

import msgspec

from domain.agent.facts import LedgerPosted, RatingChanged
from domain.challenge.facts import AttemptRestated, ResultAccepted
from domain.cloudevents import Event
from domain.errors import UserError
from domain.events import MOST_LEDGER_ENTRIES, LedgerEntry, LedgerMendRequested
from domain.journal import Entry
from domain.views import Standing
from streams.kafka.connection import Connection
from streams.kafka.drain import Drain
from streams.kafka.journals import Journals, Positions, open_journals
from streams.kafka.reader import Reader, reading
from streams.kafka.topics import Topics

DELIVERY_S = 20  # how long the workers may take over the letters that are on their way to the ledgers
_NAMED = 5  # differences
_Key = tuple[str, str, str]  # an agent, a challenge and an attempt


class NotCompared(UserError):
    """Letters to the ledgers are still unread, so a difference could be only a delay."""


class Difference(NamedTuple):
    challenge_id: str
    entry: LedgerEntry
    problem: str


class _Account(NamedTuple):
    """What one side last said of an attempt. Two are kept for each attempt, so it is small."""

    revision: int
    time: datetime
    rated_as: tuple[float, float] | None  # the score and the difficulty, if it counts

    @classmethod
    def of(cls, it: Standing) -> "_Account":
        return cls(it.revision, it.time, (it.score, it.difficulty) if it.status == "counted" else None)


class _Comparison:
    def __init__(self) -> None:
        self.standings: dict[_Key, _Account] = {}
        self.ledgers: dict[_Key, _Account] = {}
        self.doubled: set[_Key] = set()  # posted twice as new, and not alike, so that both count
        self.moving: set[_Key] = set()  # restated during the comparison
        self.misreported: dict[_Key, _Account | None] = {}  # what the status feed says, if that is not the standing
        self.ratings: dict[str, int] = {}  # by agent, the sequence number of its last rating

    def note_standing(self, entry: Entry) -> None:
        if isinstance(entry.fact, ResultAccepted | AttemptRestated):
            self.standings[_key(entry.fact.standing)] = _Account.of(entry.fact.standing)

    def note_reported(self, standing: Standing) -> None:
        """Of an attempt's records in the feed, that with the highest revision is current."""
        key, reported = _key(standing), _Account.of(standing)
        if (known := self.misreported.get(key) or self.standings.get(key)) and reported.revision >= known.revision:
            self.misreported[key] = reported
            if reported == self.standings[key]:
                del self.misreported[key]

    def note_moving(self, entry: Entry) -> None:
        if isinstance(entry.fact, ResultAccepted | AttemptRestated):
            self.moving.add(_key(entry.fact.standing))

    def note_posted(self, entry: Entry) -> None:
        if isinstance(entry.fact, RatingChanged):
            self.ratings[entry.key] = entry.sequence
        elif isinstance(entry.fact, LedgerPosted):
            key, posted = _key(entry.fact.standing), _Account.of(entry.fact.standing)
            if (held := self.ledgers.get(key)) is None or held.revision < posted.revision:
                self.ledgers[key] = self.standings[key] if posted == self.standings.get(key) else posted
                self.doubled.discard(key)
            elif held.revision == posted.revision == 1 and held != posted:
                self.doubled.add(key)

    def differences(self, published: dict[str, int]) -> Iterator[Difference]:
        """`published` is as `ratings`, for the feed. Posting any one attempt again publishes its agent's rating."""
        unpublished = {agent for agent, sequence in self.ratings.items() if published.get(agent, 0) < sequence}
        for key in sorted((self.standings.keys() | self.ledgers.keys()) - self.moving):
            agent, challenge, attempt = key
            standing, held = self.standings.get(key), self.ledgers.get(key)
            if problem := "is in its ledger twice" if key in self.doubled else _problem(standing, held):
                problem = f"{agent!r}: the attempt {attempt!r} on {challenge!r} {problem}"
            elif key in self.misreported:
                problem = f"{agent!r}: the attempt-status feed is wrong about the attempt {attempt!r} on {challenge!r}"
            elif held and agent in unpublished:
                problem = f"{agent!r}: the ratings feed lacks its latest rating"
            else:
                continue
            unpublished.discard(agent)
            known = held or self.standings[key]
            revision = max(known.revision, (self.misreported.get(key) or known).revision)
            yield Difference(challenge, LedgerEntry(attempt, agent, known.time, revision), problem)


def _key(standing: Standing) -> _Key:
    return intern(standing.agent_id), intern(standing.challenge_id), standing.attempt_id


def _problem(standing: _Account | None, held: _Account | None) -> str | None:
    """An attempt that does not count may be in no ledger, as a control is."""
    counts, is_rated = bool(standing and standing.rated_as), bool(held and held.rated_as)
    if counts != is_rated:
        unknown = "does not count" if standing else "is unknown to its challenge"
        return "counts, but is not rated" if counts else f"{unknown}, but is rated"
    if standing and held:
        if counts and (standing.rated_as, standing.time) != (held.rated_as, held.time):
            return "is rated at another score, difficulty or time"
        if held.revision > standing.revision:
            return "has a later revision in the ledger, which would ignore its next correction"
    return None


async def compare(connection: Connection) -> list[Difference]:
    """Finds every difference, also under load. It reads both journals whole, and keeps about 400 bytes an attempt."""
    topics, comparison = Topics(connection), _Comparison()
    async with open_journals(connection) as journals, reading(connection) as reader:
        # 1. The standings up to now, whose transactions have all ended once they are read.
        stated = await _marks(journals, "challenge")
        async for chunks in journals.read({}, stated):
            for entry in (entry for chunk in chunks for entry in chunk.entries):
                comparison.note_standing(entry)
        # 2. The ledgers, once they have been sent all of those.
        await _wait_for_delivery(reader, topics)
        async for chunks in journals.read({}, await _marks(journals, "agent")):
            for entry in (entry for chunk in chunks for entry in chunk.entries):
                comparison.note_posted(entry)
        comparison.misreported = dict.fromkeys(comparison.standings)
        async for value in _values(reader, topics.named("attempt-status")):
            comparison.note_reported(_STATUS.decode(value).data)
        # 3. The ledgers and the feed may have heard of later standings too. Those attempts are left out.
        async for chunks in journals.read(stated, await _marks(journals, "challenge")):
            for entry in (entry for chunk in chunks for entry in chunk.entries):
                comparison.note_moving(entry)
        return list(comparison.differences(await _published_ratings(reader, topics)))


async def _marks(journals: Journals, stage: str) -> Positions:
    return {place: mark for place, mark in (await journals.marks()).items() if place[0] == stage}


async def _wait_for_delivery(reader: Reader, topics: Topics) -> None:
    marks = await reader.marks(await reader.partitions([topics.inbox("agent")]))
    try:
        await asyncio.wait_for(Drain(topics).until_passed(reader, marks), DELIVERY_S)
    except TimeoutError:
        raise NotCompared(
            f"The ledgers were not compared with the standings: no worker read their inbox within {DELIVERY_S} s."
        ) from None


class _Named(msgspec.Struct):
    id: str  # the journal entry's: its key, a slash and its sequence number


class _Status(msgspec.Struct):
    data: Standing


_NAME, _STATUS = msgspec.json.Decoder(_Named), msgspec.json.Decoder(_Status)


async def _values(reader: Reader, topic: str) -> AsyncIterator[bytes]:
    feed = await reader.partitions([topic])
    async for spans in reader.read(await reader.beginnings(feed), await reader.marks(feed)):
        for record in (record for span in spans for record in span.records):
            yield record.value


async def _published_ratings(reader: Reader, topics: Topics) -> dict[str, int]:
    ids = (_NAME.decode(value).id.rpartition("/") async for value in _values(reader, topics.named("ratings")))
    return {agent: int(sequence) async for agent, _, sequence in ids}


def described(differences: Sequence[Difference]) -> list[str]:
    """The first few, and how many more there are."""
    more = [f"and {len(differences) - _NAMED:,} more"] if differences[_NAMED:] else []
    return [*(each.problem for each in differences[:_NAMED]), *more]


def mending(differences: Sequence[Difference], source: str, actor: str) -> list[Event]:
    """The events that make the ledgers agree with the challenges."""
    entries: dict[str, list[LedgerEntry]] = defaultdict(list)
    for each in differences:
        entries[each.challenge_id].append(each.entry)
    reason = "the ledgers differed from the standings"
    orders = (
        LedgerMendRequested(challenge_id=name, entries=its[at : at + MOST_LEDGER_ENTRIES], reason=reason, actor=actor)
        for name, its in entries.items()
        for at in range(0, len(its), MOST_LEDGER_ENTRIES)
    )
    return [Event(source, str(uuid.uuid4()), datetime.now(UTC), order) for order in orders]
