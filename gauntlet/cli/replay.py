"""`gauntlet replay`: rebuild or check the tables, or report the past. `gauntlet mend`: repair the ledgers."""

import asyncio
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from domain.errors import Refusal, UserError
from gauntlet.terminal import note, progress, say

if TYPE_CHECKING:
    from streams.kafka.connection import Connection
    from streams.replay.bulk import Progress
    from streams.replay.rebuild import Verdict

T = TypeVar("T")


def replay(
    verify: Annotated[
        bool,
        typer.Option(
            "--verify", help="Only check the live tables, and the ledgers against the standings. Exit 1 if wrong."
        ),
    ] = False,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Report as of this event time (UTC, unless it says), and change nothing."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="With --until: print the report as JSON.")] = False,
) -> None:
    """Rebuild PostgreSQL from Kafka's journals, check it, or report on the past. Nothing is published.

    A rebuild fills a second copy of the tables while the live ones serve, and swaps them in one transaction. Your own
    grants and views on the old tables are lost.

    `--verify` works under load. It names each row that is altered, added or missing, each gap in a journal, each rating
    that is not the Elo fold of its ledger, and each ledger that disagrees with a challenge.

    `--until` applies the recorded decisions whose cause is no later than that time. No decision is made again, and a
    result that arrived late stands at its own time.
    """
    if verify and until is not None:
        raise UserError("Give --verify or --until, not both: the live tables hold only the present.")
    if as_json and until is None:
        raise UserError("--json goes with --until. For the present, run `gauntlet status --json`.")
    time = None if until is None else _time(until)

    from gauntlet.cli.report import show
    from gauntlet.settings import load_settings
    from streams.replay import past, rebuild

    settings = load_settings()
    connection = settings.connection()
    if time is not None:
        show(with_progress("Reading", lambda bar: past.report_as_of(connection, time, bar)), as_json)
    elif verify:
        tables = _tables_are_right(
            with_progress("Verifying", lambda bar: rebuild.verify(connection, settings.dsn(), bar))
        )
        if not (_ledgers_are_right(connection) and tables):
            raise typer.Exit(1)
    else:
        covered = with_progress("Rebuilding", lambda bar: rebuild.rebuild(connection, settings.dsn(), bar))
        say(f"Rebuilt the tables from {covered:,} journal records. The new ones are serving.")


def mend(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the differences, and send nothing.")] = False,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for the workers to apply it.")] = 300,
) -> None:
    """Make the agents' ledgers, and the feeds of ratings and standings, agree with the challenges, by new events.

    They can differ after Kafka has lost records. First send again any events that were lost, since an attempt of which
    its challenge has no record is taken out of the ratings. Exits 1 if a difference remains.
    """
    from getpass import getuser

    from gauntlet.cli.operating import SOURCE
    from gauntlet.settings import load_settings
    from streams.kafka.drain import wait_until_readable
    from streams.kafka.publisher import publishing
    from streams.replay import ledgers

    settings = load_settings()
    connection = settings.connection()

    async def send(differences: list[ledgers.Difference]) -> None:
        async with publishing(connection) as publisher:
            await publisher.publish(ledgers.mending(differences, SOURCE, getuser()))
        try:
            await asyncio.wait_for(wait_until_readable(connection, settings.dsn()), timeout)
        except TimeoutError:
            raise UserError(
                f"The events are in Kafka, but were not applied in {timeout:g} s. Is a worker running?"
            ) from None

    if differences := asyncio.run(ledgers.compare(connection)):
        say("\n".join(ledgers.described(differences)))
        if dry_run:
            raise typer.Exit(1)
        asyncio.run(send(differences))
        say(f"Told the ledgers again of {len(differences):,} attempts.")
        if remaining := asyncio.run(ledgers.compare(connection)):
            say("\n".join(["These differences remain:", *ledgers.described(remaining)]), "red")
            raise typer.Exit(1)
    else:
        say("Every ledger agrees with the standings. There is nothing to mend.")


def with_progress(title: str, work: "Callable[[Progress], Coroutine[Any, Any, T]]") -> T:
    """Runs the work under a progress bar."""
    with progress() as bars:
        task = bars.add_task(title, total=None)
        return asyncio.run(work(lambda done, total: bars.update(task, completed=done, total=total)))


def _time(text: str) -> datetime:
    from integrations.importers.values import Ambiguous, read_time

    try:
        return read_time(text, None)
    except Ambiguous:
        raise UserError(f"--until {text}: the day or the month could be first; write it as 2026-01-31") from None
    except Refusal as refusal:
        raise UserError(f"--until {text}: that {refusal}") from None


def _tables_are_right(verdict: "Verdict") -> bool:
    for problem in verdict.problems:
        say(problem)
    if verdict.problems:
        note("Verification failed. `gauntlet replay` replaces the tables with what the journals give.", "red")
        return False
    say(f"Verified: every table equals a replay of {verdict.compared:,} journal records, and every rating its ledger.")
    if verdict.behind:
        note(f"The live tables were {verdict.behind:,} records behind the journals; those were not compared.", "yellow")
    return True


def _ledgers_are_right(connection: "Connection") -> bool:
    from streams.replay import ledgers

    try:
        differences = asyncio.run(ledgers.compare(connection))
    except ledgers.NotCompared as reason:
        note(str(reason), "yellow")
        return True
    if differences:
        say("\n".join(ledgers.described(differences)))
        note("The ledgers differ from the standings, so ratings are wrong. `gauntlet mend` corrects them.", "red")
    else:
        say("Every ledger agrees with the standings.")
    return not differences
