"""What Gauntlet adds to aiokafka or changes in it. Check each when the pinned version changes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import zstandard
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.consumer import fetcher
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields
from aiokafka.record._crecords import default_records
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from aiokafka.structs import TopicPartition
from msgspec import Struct


class _Lenient(bytearray):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _Lenient(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch:
    """The compiled parser, and for a batch on which that throws, the slow one in Python."""

    def __init__(self, compiled: Any, data: memoryview) -> None:
        self._compiled, self._data = compiled, data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)

    def __next__(self) -> Any:
        return next(self._compiled)

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._compiled))
        except UnicodeDecodeError:
            batch = _DefaultRecordBatchPy(self._data)
            batch._maybe_uncompress()
            batch._buffer = _Lenient(batch._buffer)
            return (record for record in batch)


class _Records(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> _Batch:
        data = self._next_slice
        return _Batch(super().next_batch(), data)


def tolerate_bad_header_names() -> None:
    """Replaces the bytes of a header name that are not UTF-8, as Java's consumer does.

    Brokers accept such a record and aiokafka throws on it, so any producer could stop an input for ever.
    """
    fetcher.MemoryRecords = _Records


class LightRecord(Struct, gc=False):
    """The fields of `ConsumerRecord` that Gauntlet reads. Reading a journal makes four records for each attempt."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


def _light(_: PartitionRecords, source: TopicPartition, it: Any) -> LightRecord:
    return LightRecord(source.topic, source.partition, it.offset, it.timestamp, it.key, it.value, it.headers)


def use_light_records() -> None:
    """For every consumer in the process. None of ours has a deserializer, which this would pass by."""
    PartitionRecords._consumer_record = _light


def _compressed(payload: bytes) -> bytes:
    return zstandard.compress(payload, level=1)


def compress_at_level_one() -> None:
    """aiokafka has no setting for zstd's level. On our records level 1 is faster than its 3, and as small."""
    default_records.zstd_encode = _compressed


_TEXT, _NODES, _TAGS = CompactString("utf-8"), CompactArray(Int32), ("tags", TaggedFields)
_ID = ("id_high", Int64), ("id_low", Int64)
_PARTITION = (
    *(("error_code", Int16), ("partition", Int32), ("leader", Int32), ("leader_epoch", Int32)),
    *(("replicas", _NODES), ("isr", _NODES), ("offline", _NODES), _TAGS),
)
_TOPIC = (
    *(("error_code", Int16), ("name", _TEXT), *_ID, ("internal", Boolean)),
    *(("partitions", CompactArray(*_PARTITION)), ("operations", Int32), _TAGS),
)


class _Response_v11(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 11
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", CompactArray(*_TOPIC)),
        _TAGS,
    )


class _Request_v11(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 11, True, _Response_v11
    SCHEMA = Schema(
        ("topics", CompactArray(*_ID, ("name", _TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class _Request(Request[_Request_v11]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: Iterable[str]) -> None:
        self._topics: list[object] = [(0, 0, name, {}) for name in names]

    def build(self, request_struct_class: type[_Request_v11]) -> _Request_v11:
        return request_struct_class(self._topics, False, True, {})


_OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Delete": 6, "DescribeConfigs": 10}  # by their bits


class Described(NamedTuple):
    id: str
    partitions: int
    replicas: int
    allowed: frozenset[str]  # what the ACLs let this user do with it


async def describe(admin: AIOKafkaAdminClient, names: Iterable[str]) -> dict[str, Described]:
    """Each of these topics that exists and that this user may see. aiokafka stops short of their ids and rights."""
    response = await admin._send_request(_Request(names))
    return {
        name: Described(
            f"{high % 2**64:016x}{low % 2**64:016x}",
            len(partitions),
            min((len(replicas) for _, _, _, _, replicas, *_ in partitions), default=0),
            frozenset(operation for operation, bit in _OPERATIONS.items() if rights < 0 or rights >> bit & 1),
        )
        for error, name, high, low, _, partitions, rights, _ in response.topics
        if not error
    }
