"""Brings wall time to the processors, as ticks. A partition that is importing history gets none."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from aiokafka.errors import KafkaError

from domain.cloudevents import EARLIEST
from domain.messages import EVERYONE, Address, Letter, Received, Tick
from domain.views import Cause
from streams.kafka.checkpoints import Checkpoint
from streams.kafka.clients import Unreachable
from streams.kafka.drain import Drain
from streams.kafka.reader import reading
from streams.runtime.worker_context import OWN_SOURCE, WorkerContext

if TYPE_CHECKING:
    from streams.runtime.processing import Processing

log = logging.getLogger(__name__)
IMPORT_QUIET = timedelta(seconds=30)  # with no imported event for this long, the import is over
REFRESH_EVERY = timedelta(seconds=0.4)
REFRESH_EVERY_WHEN_BEHIND = timedelta(seconds=5)  # a view made now would be stale again at once
REFRESHED_WHEN_IDLE, REFRESHED_WHEN_BUSY = 6, 1  # each takes milliseconds, for which letters would wait


def tick(to: Address, time: datetime, refresh: int = 0) -> Letter:
    return Letter(to, EVERYONE, Cause(OWN_SOURCE, time.isoformat(), "gauntlet.clock.ticked", time), Tick(refresh))


class Clock:
    """Keeps what it knows in the checkpoint, so that a restart in the middle of an import changes nothing."""

    def __init__(self, address: Address, checkpoint: Checkpoint, now: datetime) -> None:
        self.awaits_tick = False  # one is on its way through the inbox
        self._address, self._checkpoint, self._refreshed = address, checkpoint, now

    def importing(self, now: datetime) -> bool:
        return self._checkpoint.imported is not None and now - self._checkpoint.imported < IMPORT_QUIET

    def admits(self, letter: Letter, now: datetime) -> bool:
        """Notes imported history. A wall tick that an import has overtaken is not to be handled."""
        message = letter.message
        if type(message) is Received and message.clock:
            self._checkpoint.imported = now
        elif type(message) is Tick and letter.key == EVERYONE and not letter.cause.origin:
            self.awaits_tick = False
            return not self.importing(now)
        return True

    def refresh(self, now: datetime, stale: int, behind: bool, busy: bool) -> Letter | None:
        """A tick that brings some views up to date, if it is time for one. It is too early to pass any deadline.

        With nothing else to do, a partition goes on without a pause until no stale view is left.
        """
        if now - self._refreshed < (REFRESH_EVERY_WHEN_BEHIND if behind else REFRESH_EVERY):
            return None
        if behind or busy or stale <= REFRESHED_WHEN_IDLE:
            self._refreshed = now
        return tick(self._address, EARLIEST, REFRESHED_WHEN_BUSY if busy else REFRESHED_WHEN_IDLE)


async def tick_for_ever(worker: WorkerContext, owned: "Callable[[], Iterable[Processing]]") -> None:
    """Lets wall time pass deadlines, but only once every event sent before that time has passed the intake.

    Without the wait, a result that lay in the input through an outage would find its attempt abandoned.
    """
    drain = Drain(worker.topics)
    while True:
        await asyncio.sleep(1)
        now = datetime.now(UTC)
        due = [it for it in owned() if it.wants_tick(now)]
        if not due:
            continue
        try:
            async with reading(worker.connection) as reader:
                await drain.until_passed(reader, await reader.marks(await reader.partitions(worker.topics.inputs)))
        except (KafkaError, Unreachable) as error:
            log.warning("Deadlines wait until Kafka answers: %r", error)
            continue
        for handler in due:
            handler.send_tick(now)
