"""Lists cases, shows one with its evidence, and gives the verdict on it."""

import asyncio
import shlex
from datetime import datetime
from typing import Annotated, Literal

import typer

from domain.errors import UserError
from domain.events import CaseDecided
from domain.integrity.cases import Case
from domain.integrity.rules import rule_of
from domain.views import Flag
from gauntlet.cli.operating import Actor, DryRun, Reason, Yes, operate, time_option
from gauntlet.settings import load_settings
from gauntlet.terminal import print_json, say, table
from projections.readmodels.cases import all_cases, case_with_flags
from projections.readmodels.database import connect

FLAGS_SHOWN = 10
_VERDICTS = {"confirm": "confirmed", "clear": "cleared", "reopen": "open"}
_MOMENT = "%Y-%m-%d %H:%M"


def cases(
    case_id: Annotated[str | None, typer.Argument(metavar="[CASE]", help="Show this case's evidence.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also the decided cases, or every flag of one.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the integrity cases that wait for a verdict, or show one."""
    if case_id:
        found, flags = asyncio.run(_one(case_id))
        if as_json:
            print_json({"case": found, "flags": flags})
        else:
            _show(found, flags if everything else flags[-FLAGS_SHOWN:])
        return
    listed = [each for each in asyncio.run(_all()) if everything or each.status == "open"]
    if as_json:
        print_json(listed)
    elif listed:
        rows = [(it.case_id, it.status, f"{len(it.flags):,}", f"{it.last:{_MOMENT}}", it.summary) for it in listed]
        table("Cases", ["Case", "Status", ">Flags", "Latest", "Why"], rows)
    else:
        say("There are no cases." if everything else "No case waits for a verdict.")


def case(
    verdict: Literal["confirm", "clear", "reopen"],
    case_id: Annotated[str, typer.Argument(metavar="CASE", help="Its id, from `gauntlet cases`.")],
    reason: Reason,
    action: Annotated[
        Literal["void", "minor", "moderate", "critical", "penalty"] | None,
        typer.Option(help="What confirming does. By default, what is usual for each flag's rule."),
    ] = None,
    agents: Annotated[list[str] | None, typer.Option("--agent", help="Only this member of a ring. Repeat it.")] = None,
    start: Annotated[datetime | None, time_option("Only the flags raised from this time on.", "--from")] = None,
    until: Annotated[datetime | None, time_option("Only the flags raised before this time.")] = None,
    only_open: Annotated[
        bool | None,
        typer.Option(
            "--only-open/--all-flags", help="By default, decided flags keep their verdict while others are open."
        ),
    ] = None,
    actor: Actor = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Confirm or clear a case's flags, or reopen it to undo that. At a terminal it shows the effect and asks first."""
    found, _ = asyncio.run(_one(case_id))
    if strangers := [each for each in agents or () if each not in found.agent_ids]:
        raise UserError(f"The case does not accuse {strangers[0]!r}.")
    which = {"conduct": found.conduct, "agent_ids": agents or found.agent_ids, "from": start, "until": until}
    what = {"verdict": _VERDICTS[verdict], "action": action, "only_open": only_open}
    operate(CaseDecided, actor, dry_run, not yes, **which, **what, reason=reason)


async def _all() -> list[Case]:
    async with connect(load_settings().dsn()) as db:
        return await all_cases(db)


async def _one(case_id: str) -> tuple[Case, list[Flag]]:
    async with connect(load_settings().dsn()) as db:
        found = await case_with_flags(db, case_id)
    if found is None:
        raise UserError(f"There is no case {case_id!r}. `gauntlet cases --all` lists them.")
    return found


def _show(it: Case, flags: list[Flag]) -> None:
    say(f"{it.case_id}: {it.status}", "bold")
    say(it.summary)
    say(f"Accused: {', '.join(it.agent_ids) or 'nobody'}")
    if it.sources:
        say(f"Submitted first, and not accused: {', '.join(it.sources)}")
    say(f"Flags: {len(it.flags):,}, {it.open_flags:,} open, from {it.first:{_MOMENT}} to {it.last:{_MOMENT}} UTC")
    if it.decided:
        say(f"Last decided by {it.actor or 'Gauntlet'} on {it.decided:{_MOMENT}}: {it.note}")
    for name, count in it.rules.items():
        say(f"{name} ({count:,}): {rule_of(name).explanation}", "dim")
    if len(flags) < len(it.flags):
        say()
        say(f"The latest {len(flags)} flags follow; --all shows every one.")
    for flag in flags:
        say()
        say(f"{flag.raised:{_MOMENT}}  {flag.challenge_id}  {flag.flag_id}  {flag.status}", "bold")
        say(f"  {flag.agent_id}: {flag.summary}" if len(it.agent_ids) > 1 else f"  {flag.summary}")
        if explanation := flag.evidence.get("explanation"):
            say(f"  {explanation}")
        if names := flag.evidence.get("names"):
            say(f"  Shared: {', '.join(names)}")
        for line in flag.evidence.get("lines", ()):
            first, *rest = line["text"].splitlines() or ["(erased)"]
            say(f"  {line['step']:>5} | {first}")
            for each in rest:
                say(f"        | {each}")
    if it.status == "open":
        say()
        say(f"To see what confirming would do: gauntlet case confirm {shlex.quote(it.case_id)} --reason WHY --dry-run")
