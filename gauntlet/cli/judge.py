"""`gauntlet judge`, the model judge as a service, and the options with which `analyze` runs it on files."""

import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from domain.errors import UserError
from gauntlet.cli.endpoints import JudgeEndpoint, JudgeParameters, judges_endpoint
from gauntlet.terminal import note, progress

if TYPE_CHECKING:
    from integrations.importers.batch import Batch

BUDGET, JOBS = 2_000_000, 4
_SENDS = "It sends transcripts to --judge-endpoint."

JudgeModel = Annotated[
    str | None, typer.Option("--judge", metavar="MODEL", help=f"Let a model look for cheating too. {_SENDS}")
]
JudgeBudget = Annotated[
    int,
    typer.Option("--judge-budget", min=0, metavar="TOKENS", help="The most that a run, or a service's day, spends."),
]
JudgeJobs = Annotated[int, typer.Option("--judge-jobs", min=1, max=64, help="Transcripts that are judged at once.")]
JudgeCache = Annotated[
    Path | None,
    typer.Option(
        "--judge-cache",
        metavar="FOLDER",
        help="Keeps the judge's answers, so that none is paid for twice.",
        show_default="in the user's cache",
    ),
]


def judge(
    model: Annotated[str, typer.Argument(help="The model's name at the endpoint, and the scanner's in its flags.")],
    endpoint: JudgeEndpoint = None,
    parameters: JudgeParameters = None,
    budget: JudgeBudget = BUDGET,
    jobs: JudgeJobs = JOBS,
    days: Annotated[float, typer.Option(min=0, max=36_500, help="Read those that arrived within so many days.")] = 7,
    once: Annotated[bool, typer.Option("--once", help="Stop when no more can be read. Exit 1 if any wait.")] = False,
) -> None:
    """Let a model read each stored transcript, and report cheating for review. This sends transcripts to its API."""
    import asyncio  # here, since `analyze` imports this module for its options

    from gauntlet.judging import JudgeService
    from gauntlet.settings import load_settings
    from gauntlet.worker.projector import WorkerLog

    api, settings = judges_endpoint(endpoint, parameters), load_settings()
    WorkerLog(settings.log_format, settings.log_level).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = JudgeService(settings.connection(), settings.dsn(), api, model, budget, days, jobs)
    if hindrance := asyncio.run(service.run(once)):
        note(hindrance, "red")
        raise typer.Exit(1)


def second_reader(
    model: str | None, url: str | None, parameters: Sequence[str] | None, budget: int, jobs: int, cache: Path | None
) -> "Callable[[Batch], Batch] | None":
    """Checks the options, and gives the function that adds the judge's findings to a batch."""
    if not model:
        if url or parameters or cache:
            raise UserError("--judge-endpoint, --judge-param and --judge-cache go only with --judge.")
        return None
    from platformdirs import user_cache_path

    from gauntlet.judging import FolderCache, judge_batch, model_judge, transcripts_in
    from integrations.scanners.model_judge import Budget

    endpoint = judges_endpoint(url, parameters)
    reader = model_judge(endpoint, model, Budget(budget), FolderCache(cache or user_cache_path("gauntlet") / "judge"))

    def read(batch: "Batch") -> "Batch":
        with progress() as bars:
            bar = bars.add_task("Judging", total=sum(1 for _ in transcripts_in(batch)))
            judged = judge_batch(batch, reader, jobs, lambda: bars.advance(bar))
        note(judged.account[-1])
        for text in judged.notes[len(batch.notes) :]:
            note(text, "yellow")
        return judged

    return read
