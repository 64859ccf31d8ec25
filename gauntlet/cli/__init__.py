"""The command line. Only the module of the command asked for is imported, which keeps start-up quick."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from domain.errors import UserError
from gauntlet.terminal import note

# By panel of the help page: the command's name, and its module. The function, or Typer group, has the command's name.
COMMANDS: dict[str, dict[str, str]] = {
    "Try it": {"demo": "demo", "analyze": "analyze", "simulate": "simulate", "compare": "compare"},
    "Run it": {name: name for name in ("up", "init", "worker", "serve", "send", "policy", "tokens", "snapshot")},
    "Run agents": {"run": "run", "template": "template"},
    "Ask about results": dict.fromkeys(("versus", "next", "runs"), "questions"),
    "Look into it": {
        "status": "status",
        "doctor": "doctor",
        "explain": "explain",
        "audit-log": "audit_log",
        "dead-letters": "dead_letters",
        "held": "held",
        "replay": "replay",
        "mend": "replay",
        "backtest": "backtest",
        "export": "export",
        "restore": "export",
    },
    "Act on a challenge": dict.fromkeys(
        "quarantine diagnose assign release fix suspend resume rotate return retire override".split(),  # noqa: SIM905
        "operate_challenges",
    ),
    "Act on attempts, agents and alerts": dict.fromkeys(
        ("void", "reinstate", "rescore", "flag", "disqualify", "pause"), "operate_reviews"
    )
    | {"alert": "alerts", "incident": "incidents", "erase": "erase"},
    "Review cheating": dict.fromkeys(("cases", "case"), "cases") | {"judge": "judge", "accuracy": "accuracy"},
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"gauntlet {version('gauntlet')}")
        raise typer.Exit


def _gauntlet(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Keeps ratings honest: finds bad coding challenges, and repairs every rating they touched."""


def build(only: str | None = None) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_gauntlet)
    wanted = only if only == "--version" or any(only in commands for commands in COMMANDS.values()) else None
    for panel, commands in COMMANDS.items():
        for name, module in commands.items():
            if wanted in (None, name):
                attribute = "return_" if name == "return" else name.replace("-", "_")
                command = getattr(import_module(f"gauntlet.cli.{module}"), attribute)
                if isinstance(command, typer.Typer):
                    app.add_typer(command, name=name, rich_help_panel=panel)
                else:
                    app.command(name, rich_help_panel=panel)(command)
    return app


def main() -> None:
    # Our matrices are small, and a BLAS thread pool would only spin on the cores that Kafka needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules and state are very many long-lived objects. At the default thresholds the collector keeps walking them.
    gc.set_threshold(100_000, 20, 100)
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="gauntlet")
    except UserError as error:
        note(f"gauntlet: {error}", "red")
        sys.exit(2)
