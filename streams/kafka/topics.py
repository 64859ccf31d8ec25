"""Every topic of a deployment: its name, its kind, its partitions and its configuration."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from aiokafka.partitioner import murmur2
from aiokafka.structs import TopicPartition

from domain.messages import Address
from streams.kafka.connection import Connection

Stage = Literal["intake"] | Address
Kind = Literal["input", "inbox", "journal", "compacted", "log", "tokens"]

ADDRESSES: tuple[Address, ...] = get_args(Address)
STAGES: tuple[Stage, ...] = ("intake", *ADDRESSES)
_OfStates = Literal["ratings", "attempt-status", "challenge-health", "matchmaking", "rotation"]
_OfFindings = Literal["contamination", "alerts", "integrity-flags"]
_OfRequests = Literal["recheck-requests", "control-requests", "canary-requests", "admissions"]
Feed = Literal[_OfStates, _OfFindings, _OfRequests]
FEEDS: tuple[Feed, ...] = get_args(Feed)
COMPACTED, LOGS = (*get_args(_OfStates), "heartbeat", "manifest"), (*get_args(_OfFindings), *get_args(_OfRequests))
MAX_RECORD_BYTES = 8_000_000  # a held input is journalled both as it was read and as it arrived

_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_SMALL_SEGMENTS = {"segment.bytes": str(64 << 20)}  # Kafka frees its disk a whole segment at a time
_LATEST = {"cleanup.policy": "compact"} | _SMALL_SEGMENTS
_ROOMY = {"max.message.bytes": str(8 << 20)}
CONFIGS: dict[Kind, dict[str, str]] = {
    "input": _FOR_EVER,
    "inbox": _FOR_EVER | _ROOMY | _SMALL_SEGMENTS,  # workers delete what they have processed: see `retention.py`
    "journal": _FOR_EVER | _ROOMY,
    "compacted": _LATEST | _ROOMY,
    "log": _FOR_EVER | _ROOMY,
    "tokens": _LATEST,
}


@dataclass(frozen=True)
class Topic:
    name: str
    kind: Kind
    partitions: int


class Topics:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.events = self.named("events")
        self.dead_letters = self.named("dead-letters")
        self.heartbeat = self.named("heartbeat")
        self.manifest = self.named("manifest")
        self.claims = self.named("claims")  # which transactional id owns which partitions: see `claims.py`
        self.tokens = self.named("tokens")  # the hashes of personal tokens. No worker uses it.
        self.inputs = tuple(dict.fromkeys([self.events, *connection.input_topics]))
        self.inboxes: dict[str, Address] = {self.inbox(address): address for address in ADDRESSES}
        self.journals: dict[str, Stage] = {self.journal(stage): stage for stage in STAGES}

    def named(self, suffix: str) -> str:
        return f"{self._connection.prefix}.{suffix}"

    def inbox(self, address: Address) -> str:
        return self.named(f"{address}-inbox")

    def journal(self, stage: Stage) -> str:
        return self.named(f"{stage}-events")

    def partitions(self, stage: Stage) -> int:
        return 1 if stage == "platform" else self._connection.partitions

    def stage_of(self, source: TopicPartition) -> Stage:
        """Who reads this input or inbox."""
        return self.inboxes.get(source.topic, "intake")

    def journal_of(self, source: TopicPartition) -> TopicPartition:
        """Where its checkpoints are. Inputs may have any number of partitions, so theirs share journal partitions."""
        stage = self.stage_of(source)
        return TopicPartition(self.journal(stage), source.partition % self.partitions(stage))

    def all(self) -> list[Topic]:
        count = self._connection.partitions
        return [
            *(Topic(name, "input", count) for name in self.inputs),
            *(Topic(name, "inbox", self.partitions(address)) for name, address in self.inboxes.items()),
            *(Topic(name, "journal", self.partitions(stage)) for name, stage in self.journals.items()),
            *(Topic(self.named(name), "compacted", 1 if name == "manifest" else count) for name in COMPACTED),
            *(Topic(self.named(name), "log", count) for name in (*LOGS, "dead-letters")),
            Topic(self.claims, "compacted", 1),
            Topic(self.tokens, "tokens", 1),
        ]


@lru_cache(maxsize=1 << 16)
def partition_of(key: str, partitions: int) -> int:
    """As Java's and aiokafka's producers choose."""
    return int(murmur2(key.encode()) & 0x7FFFFFFF) % partitions


def origin_of(partition: TopicPartition, offset: int) -> str:
    return f"{partition.topic}:{partition.partition}:{offset}"
