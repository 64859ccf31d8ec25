"""What all the partitions of one worker share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from aiokafka.structs import TopicPartition

from domain.messages import Address
from domain.policy import Policy
from domain.processor import Processor
from streams.kafka.connection import Connection
from streams.kafka.topics import COMPACTED, LOGS, Topics
from streams.runtime.flow_control import Scheduler
from streams.runtime.observer import Observer
from streams.state.replica import Limits, Replicas
from streams.state.shard import RecoveringShard

OWN_SOURCE = "gauntlet"  # of the causes that no sender made: ticks, policies and letters set aside


@dataclass(frozen=True)
class WorkerContext:
    connection: Connection
    partitions: Mapping[str, int]  # of each topic, as Kafka has them
    processors: Mapping[Address, Processor[Any]]
    policy: Policy | None  # the one that this worker was given; decisions follow the journalled one
    ticket_secret: bytes | None = field(default=None, repr=False)
    observer: Observer = field(default_factory=Observer)
    state_folder: Path | None = None
    limits: Limits = Limits(cache_bytes=0)  # noqa: RUF009
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    scheduler: Scheduler = field(default_factory=Scheduler)

    @cached_property
    def replicas(self) -> Replicas[RecoveringShard]:
        def new_shard(address: Address) -> RecoveringShard:
            return RecoveringShard(self.processors[address], self.ticket_secret)

        return Replicas(self.connection, self.state_folder, self.limits, new_shard, self.scheduler)

    @cached_property
    def topics(self) -> Topics:
        return Topics(self.connection)

    @cached_property
    def inboxes(self) -> dict[Address, list[TopicPartition]]:
        return {address: self._partitions_of(topic) for topic, address in self.topics.inboxes.items()}

    @cached_property
    def feeds(self) -> dict[str, list[TopicPartition]]:
        """By their names without the prefix."""
        return {name: self._partitions_of(self.topics.named(name)) for name in (*COMPACTED, *LOGS)}

    @cached_property
    def written(self) -> list[TopicPartition]:
        """Every partition that a transaction may write to."""
        names = (each.name for each in self.topics.all() if each.kind not in ("input", "tokens"))
        others = self.topics.manifest, self.topics.claims
        return [each for name in names if name not in others for each in self._partitions_of(name)]

    def name_of(self, partition: TopicPartition) -> str:
        """The CloudEvents source of what is written for a partition, such as `gauntlet/challenge/0`."""
        stage = self.topics.stage_of(partition)
        topic = f"/{partition.topic}" if stage == "intake" else ""
        return f"{OWN_SOURCE}/{stage}{topic}/{partition.partition}"

    def heartbeat_key(self, partition: TopicPartition) -> str:
        return self.name_of(partition).removeprefix(f"{OWN_SOURCE}/")

    def _partitions_of(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(topic, number) for number in range(self.partitions[topic])]
