"""Starts and stops Kafka clients, and sends records in batches. It says plainly when there is no broker."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import zip_longest
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import (
    InvalidTransactionTimeout,
    KafkaConnectionError,
    KafkaError,
    ProducerFenced,
    TopicAuthorizationFailedError,
    TransactionalIdAuthorizationFailed,
)
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.structs import TopicPartition

from domain.errors import UserError
from streams.kafka.aiokafka_patches import compress_at_level_one, tolerate_bad_header_names, use_light_records
from streams.kafka.broker import why_unusable
from streams.kafka.connection import Connection

BATCH_BYTES = 900_000  # under the 1 MB at which a topic with Kafka's defaults refuses a batch
CONNECT_TIMEOUT_S = 30
DELIVERY_TIMEOUT_S = 60
Headers = Sequence[tuple[str, bytes]]
Record = tuple[bytes | None, bytes | None, Headers]  # key, value, headers
_NO_HEADERS: list[tuple[str, bytes]] = []

# In a command that sets up no logging, aiokafka would print every retry to the terminal.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())
tolerate_bad_header_names()
use_light_records()
compress_at_level_one()


class Unreachable(UserError):
    """No broker answered. A running worker tries again; a command gives up."""


async def start(client: Any, connection: Connection) -> None:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            await client.start()
    except (KafkaConnectionError, TimeoutError):
        if isinstance(client, AIOKafkaProducer) and client.client.cluster._brokers:  # known only from an answer
            raise Unreachable(
                f"Kafka at {connection.bootstrap} answers, but starts no producer. Check that every address that its "
                "brokers advertise can be reached, and that there are as many brokers as their "
                "transaction.state.log.replication.factor."
            ) from None
        cause = await why_unusable(connection) or f"Kafka at {connection.bootstrap} does not answer in time."
        raise Unreachable(str(cause)) from None


@asynccontextmanager
async def consuming(connection: Connection, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer outside any group."""
    consumer = AIOKafkaConsumer(**connection.client_options(), enable_auto_commit=False, **options)
    try:
        await start(consumer, connection)
        yield consumer
    except TopicAuthorizationFailedError as error:
        raise UserError(f"Kafka's ACLs do not let this user read a topic that it needs: {error}") from None
    finally:
        # In a task of its own, since aiokafka's `stop` swallows a cancellation that is meant for its caller.
        await asyncio.wait([asyncio.ensure_future(consumer.stop())], timeout=2)


@asynccontextmanager
async def producing(connection: Connection, transactional_id: str | None = None) -> AsyncIterator[AIOKafkaProducer]:
    """An idempotent producer. Starting one with a transactional id fences every earlier one with that id."""
    producer = AIOKafkaProducer(
        **connection.client_options(),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=connection.transaction_timeout_ms,
        compression_type="zstd",  # aiokafka's lz4 is the slow, high-compression kind
        max_batch_size=BATCH_BYTES,
        retry_backoff_ms=50,
    )
    try:
        await start(producer, connection)
        yield producer
    except InvalidTransactionTimeout:
        raise UserError(
            f"Kafka refuses a transaction timeout of {connection.transaction_timeout_ms} ms. Raise the brokers' "
            "transaction.max.timeout.ms, or lower GAUNTLET_TRANSACTION_TIMEOUT_MS."
        ) from None
    except TransactionalIdAuthorizationFailed:
        raise UserError(f"Kafka's ACLs do not let this user have the transactional id {transactional_id}.") from None
    finally:
        await asyncio.shield(_discard(producer))


async def abort_leftovers(producer: AIOKafkaProducer, partitions: Iterable[TopicPartition], timeout_s: float) -> None:
    """Aborts an empty transaction over these partitions, which ends any that this id has left hanging in them.

    A broker that is killed can record an abort and yet never mark it in a partition. Readers would then wait there for
    ever. If this producer is fenced meanwhile, the one that fenced it does the same.
    """
    try:
        async with asyncio.timeout(timeout_s):
            await producer.begin_transaction()
            for partition in partitions:
                producer._txn_manager.maybe_add_partition_to_txn(partition)
            await producer.abort_transaction()
    except ProducerFenced:
        pass
    except (TimeoutError, AssertionError) as error:  # aiokafka asserts that a transaction has not failed
        raise Unreachable(f"Kafka did not end an earlier owner's transaction: {error!r}") from None


async def _discard(producer: AIOKafkaProducer) -> None:
    """Whatever matters has been awaited. `stop` would retry undelivered batches for as long as Kafka is away."""
    sender = producer._sender.sender_task
    while sender and not sender.done():
        sender.cancel()
        await asyncio.wait([sender], timeout=0.1)
    producer._closed = True
    await producer.client.close()


async def deliver(
    producer: AIOKafkaProducer, records: Mapping[TopicPartition, Sequence[Record]]
) -> dict[TopicPartition, list[int]]:
    """Each partition's records are stored in the order given. Returns their offsets, or raises if any one failed."""
    sent: list[tuple[TopicPartition, int, asyncio.Future[object]]] = []
    try:
        # Partitions take turns, since a batch waits for the one before it, and a request can carry one of each.
        for turn in zip_longest(*(_batches(producer, each) for each in records.values())):
            for partition, batch in zip(records, turn, strict=True):
                if batch is not None:
                    delivery = await producer.send_batch(batch, partition.topic, partition=partition.partition)
                    sent.append((partition, batch.record_count(), delivery))
        receipts = await asyncio.gather(*(delivery for _, _, delivery in sent))
    finally:
        for _, _, delivery in sent:
            delivery.cancel()
    offsets: dict[TopicPartition, list[int]] = {partition: [] for partition in records}
    for (partition, count, _), receipt in zip(sent, receipts, strict=True):
        first: int = receipt.offset  # type: ignore[attr-defined]
        offsets[partition] += range(first, first + count)
    return offsets


async def deliver_in_time(
    producer: AIOKafkaProducer, records: Mapping[TopicPartition, Sequence[Record]]
) -> dict[TopicPartition, list[int]]:
    """For a sender outside a transaction. An idempotent producer would retry for ever."""
    try:
        async with asyncio.timeout(DELIVERY_TIMEOUT_S):
            return await deliver(producer, records)
    except TopicAuthorizationFailedError:
        topics = " or ".join(sorted({each.topic for each in records}))
        raise UserError(f"Kafka's ACLs do not let this user write to {topics}. Grant Write on it.") from None
    except (KafkaError, TimeoutError) as error:
        raise Unreachable(f"Kafka did not confirm what was sent ({error!r}). It is safe to try again.") from None


def _batches(producer: AIOKafkaProducer, records: Sequence[Record]) -> Iterator[BatchBuilder]:
    batch, now = producer.create_batch(), int(time.time() * 1000)
    for key, value, headers in records:
        listed = list(headers) if headers else _NO_HEADERS
        if batch.append(timestamp=now, key=key, value=value, headers=listed) is None:
            yield batch
            batch = producer.create_batch()
            batch.append(timestamp=now, key=key, value=value, headers=listed)  # a first one fits, however big
    if records:
        yield batch
