"""The feeds over HTTP, for services without Kafka: a page of records at a time, with a cursor."""

import asyncio
import re
from contextlib import aclosing, suppress
from typing import Annotated, Any

import msgspec
from aiokafka.errors import KafkaError
from fastapi import HTTPException, Query, Request
from msgspec import Struct

from domain.errors import UserError
from domain.integrity.cases import has_quotes
from domain.views import Flag
from gauntlet.web.access import Role, visitor_of
from gauntlet.web.api.operations import Api, Operation
from gauntlet.web.backends import MAX_WAIT_S, Servers, Unavailable
from gauntlet.web.reads.queues import as_shown
from streams.kafka.reader import Offsets, Reader, reading
from streams.kafka.topics import Feed, Topics

READ_TIMEOUT_S = 15

# Every other feed is the viewer's. Admissions hold seeds, which only those who run attempts may have.
_ROLES: dict[Feed, tuple[Role, ...]] = {
    **dict.fromkeys(
        ("ratings", "matchmaking", "rotation", "recheck-requests", "control-requests", "canary-requests"),
        ("producer", "viewer"),
    ),
    "contamination": ("producer", "viewer"),  # a runner answers its requests for variants
    "admissions": ("producer",),
}
_CURSOR = r"^([0-9]{1,5}:[0-9]{1,18}(,[0-9]{1,5}:[0-9]{1,18})*)?$"


class FeedRecord(Struct):
    event: dict[str, Any]
    cursor: str


class FeedPage(Struct):
    """`more` says that the feed has records past `cursor` already."""

    records: list[FeedRecord]
    cursor: str
    more: bool


async def read_feed(
    request: Request,
    backends: Servers,
    name: Feed,
    after: Annotated[str, Query(pattern=_CURSOR, description="A cursor. Empty is the feed's beginning.")] = "",
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S, description="Seconds to wait, if there is nothing new.")] = 0,
) -> FeedPage:
    """The next records of a feed, as CloudEvents. Ask again with the answer's `cursor` as `after`."""
    roles = _ROLES.get(name, ("viewer",))
    if not visitor_of(request).may(*roles):
        raise HTTPException(403, f"The feed {name} needs the {' or '.join(roles)} role.")
    given = {int(number): int(offset) for number, offset in re.findall(r"(\d+):(\d+)", after)}
    try:
        async with asyncio.timeout(READ_TIMEOUT_S + wait), reading(backends.connection, wait_ms=100) as reader:
            page = await _page(reader, Topics(backends.connection).named(name), given, wait)
    except (UserError, KafkaError, TimeoutError):
        raise Unavailable("Kafka cannot be reached, or does not let this server read the feed.") from None
    if quoting := [
        it.event for it in page.records if name == "integrity-flags" and has_quotes(it.event["data"]["evidence"])
    ]:
        async with backends.db() as db:
            flags = await as_shown(db, visitor_of(request), [msgspec.convert(it["data"], Flag) for it in quoting])
        for event, flag in zip(quoting, flags, strict=True):
            event["data"]["evidence"] = flag.evidence
    return page


async def _page(reader: Reader, topic: str, given: dict[int, int], wait: float) -> FeedPage:
    partitions = await reader.partitions([topic])
    if not partitions:
        raise Unavailable(f"Kafka shows this server no topic {topic}. Run `gauntlet init`, and check the ACLs.")
    beginnings, ends = await reader.beginnings(partitions), await reader.marks(partitions)
    at = {each: given.get(each.partition, beginnings[each]) for each in partitions}
    if max(given, default=0) >= len(partitions) or any(not beginnings[it] <= at[it] <= ends[it] for it in partitions):
        raise HTTPException(400, "after: this cursor is not of this feed, or its records are gone. Leave it out.")
    records: list[FeedRecord] = []

    async def fetch(until: Offsets | None) -> None:
        async with aclosing(reader.read(dict(at), until)) as fetches:  # type: ignore[type-var]
            async for spans in fetches:
                for span in spans:
                    for record in span.records:
                        at[span.partition] = record.offset + 1
                        records.append(FeedRecord(msgspec.json.decode(record.value), _cursor(at)))
                    at[span.partition] = span.position
                if records:
                    return

    await fetch(ends)
    if wait and not records:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await fetch(None)
    return FeedPage(records, _cursor(at), any(at[each] < ends[each] for each in partitions))


def _cursor(offsets: Offsets) -> str:
    return ",".join(f"{each.partition}:{offset}" for each, offset in offsets.items())


def register(api: Api) -> None:
    api.add(Operation("GET", "/api/feeds", "Producers", ("producer", "viewer")), read_feed)
