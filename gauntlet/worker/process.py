"""Wires one worker process: the runtime, its stores, the projector, telemetry and the health endpoints."""

import asyncio
import logging
import signal
from functools import partial
from pathlib import Path

from domain.policy import Policy
from gauntlet.settings import Settings
from gauntlet.worker.projector import WorkerLog, project
from integrations.telemetry.exporting import exporting
from integrations.telemetry.logs import ignore_abandoned_deliveries
from streams.kafka.paging import Paging
from streams.kafka.retention import purge_for_ever
from streams.kafka.setup import check_topics
from streams.kafka.topics import Topics
from streams.processes import Restarting
from streams.replay.staleness import Staleness
from streams.runtime.health import Problem, health_routes, serving
from streams.runtime.policy import policy_digest
from streams.runtime.runtime import Runtime
from streams.runtime.telemetry import Telemetry
from streams.runtime.worker_context import WorkerContext
from streams.state.folder import own_folder
from streams.state.replica import Limits
from streams.topology import PROCESSORS

log = logging.getLogger(__name__)


def run_worker(settings: Settings, policy: Policy | None) -> None:
    """Until SIGTERM or Ctrl-C. With no policy, the one in force stays."""
    WorkerLog(settings.log_format, settings.log_level).start()
    with exporting() as (metrics, spans), own_folder(settings.state_root()) as folder:
        asyncio.run(_work(settings, policy, folder, Telemetry(metrics, spans, Topics(settings.connection()))))


async def _work(settings: Settings, policy: Policy | None, folder: Path | None, telemetry: Telemetry) -> None:
    connection, dsn = settings.connection(), settings.dsn()
    paging = Paging(connection, dsn, settings.all_pagers())
    secret = settings.ticket_secret.get_secret_value().encode() if settings.ticket_secret else None
    partitions, limits = (
        await check_topics(connection),
        Limits(settings.state_cache_bytes, settings.snapshot_after_bytes),
    )
    worker = WorkerContext(connection, partitions, PROCESSORS, policy, secret, telemetry, folder, limits)
    runtime, staleness = Runtime(worker), Staleness(connection, dsn)
    stop, child_log = asyncio.Event(), WorkerLog(settings.log_format, settings.log_level)
    keep_days = policy.similarity.keep_source_days if policy else None
    projector = Restarting("The projector", partial(project, connection, dsn, keep_days, child_log))
    parts: dict[str, Problem] = {"tables": lambda: projector.problem or staleness.problem(), "paging": paging.problem}
    parts["store"] = worker.replicas.problem
    telemetry.watch_health(runtime.unhealthy)
    telemetry.watch_parts(parts)
    telemetry.watch_pages(paging.tries)
    telemetry.watch_projector(lambda: projector.restarts)
    telemetry.watch_tables(staleness.seconds)
    telemetry.watch_stores(runtime.unsaved)
    by = f"policy {policy_digest(policy)}" if policy else "the policy in force, since none was given"
    log.info("Working on %s.* at %s, with %s", connection.prefix, connection.bootstrap, by)
    asyncio.get_running_loop().set_exception_handler(ignore_abandoned_deliveries)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(health_routes(runtime, parts), settings.health_host, settings.health_port):
        followers: list[asyncio.Task[None]] = [
            asyncio.create_task(projector.run()),
            asyncio.create_task(staleness.watch()),
            asyncio.create_task(paging.run()),
        ]
        if settings.standby:
            followers.append(asyncio.create_task(worker.replicas.follow(runtime.has_time)))
        if settings.inbox_purge_s:
            followers.append(asyncio.create_task(purge_for_ever(connection, settings.inbox_purge_s)))
        for follower in followers:
            follower.add_done_callback(lambda _: stop.set())
        await runtime.run(stop)
        for follower in followers:
            if follower.done():
                follower.result()
            follower.cancel()
        await worker.replicas.close()
    log.info("Stopped")
