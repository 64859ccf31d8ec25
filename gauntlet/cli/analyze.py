"""`gauntlet analyze`: the whole pipeline on files, in one process."""

import atexit
import gc
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from domain.errors import UserError
from domain.policy import Policy
from gauntlet.cli.endpoints import JudgeEndpoint, JudgeParameters
from gauntlet.cli.gate import FailOn, check_gate
from gauntlet.cli.judge import BUDGET, JOBS, JudgeBudget, JudgeCache, JudgeJobs, JudgeModel, second_reader
from gauntlet.cli.policy import PolicyOption
from gauntlet.cli.reading import Files, read_files, with_reading_options
from gauntlet.cli.report import show_analysis
from gauntlet.policy_file import load_policy
from gauntlet.terminal import note, progress
from integrations.importers.options import ReadingOptions

if TYPE_CHECKING:
    from integrations.importers.batch import Batch, Line
    from projections.benchmark.audit import Analysis
    from projections.benchmark.explain import AgentInFiles, TaskInFiles

_STEP = 2000  # inputs between two moves of the progress bar
_SETTLEMENTS = 20  # of a large finished benchmark, since each reads every agent's whole history


@with_reading_options
def analyze(
    files: Files,
    policy: PolicyOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as one web page.")] = None,
    fail_on: FailOn = None,
    judge: JudgeModel = None,
    judge_endpoint: JudgeEndpoint = None,
    judge_parameters: JudgeParameters = None,
    judge_budget: JudgeBudget = BUDGET,
    judge_jobs: JudgeJobs = JOBS,
    judge_cache: JudgeCache = None,
    *,
    reading: ReadingOptions,
) -> None:
    """Find the bad challenges in files of events or results, and rate the agents. Needs no servers."""
    rules = load_policy(policy)
    if html:
        _check_destination(html)
    model_judge = second_reader(judge, judge_endpoint, judge_parameters, judge_budget, judge_jobs, judge_cache)
    analysis, batch = analyse_files(files, reading, rules, model_judge)
    if html:
        from gauntlet.html_report.page import render

        _write(html, render(analysis, [Path(each).name or each for each in files], batch.account, batch.notes))
    show_analysis(analysis, as_json)
    if html:
        note(f"Wrote {html}")
    check_gate(fail_on, analysis.open_severities(), any(each.counted for each in analysis.trials))
    if analysis.report.rejected:
        raise typer.Exit(1)


def explain_agent_in(files: Sequence[str], reading: ReadingOptions, policy: Path | None, name: str) -> "AgentInFiles":
    from projections.benchmark.explain import explain_agent

    if found := explain_agent(analyse_files(files, reading, load_policy(policy))[0], name):
        return found
    raise UserError(f"No agent {name!r} has a rating in these files. `gauntlet analyze` lists the agents.")


def explain_task_in(files: Sequence[str], reading: ReadingOptions, policy: Path | None, name: str) -> "TaskInFiles":
    from projections.benchmark.explain import explain_task

    if found := explain_task(analyse_files(files, reading, load_policy(policy))[0], name):
        return found
    raise UserError(f"No task {name!r} is in these files. `gauntlet analyze --json` lists the tasks.")


def analyse_files(
    files: Sequence[str], reading: ReadingOptions, policy: Policy, judge: "Callable[[Batch], Batch] | None" = None
) -> "tuple[Analysis, Batch]":
    """Reads the files and judges them. A finished benchmark, or a harness's history, is also audited."""
    from projections.benchmark.audit import audited

    atexit.register(gc.freeze)  # Nearly everything made here lives to the end, and need not be searched for garbage.
    batch = read_files(files, reading)
    batch = judge(batch) if judge else batch
    analysis = _finished(list(batch.lines), policy) if batch.finished else _processed(batch.lines, policy)
    kept: list[object] = [batch, analysis]
    kept.append(kept)  # as part of a frozen cycle, they are not freed piece by piece just before the process ends
    for trial in analysis.trials if batch.details else ():
        if told := batch.details.get((trial.challenge_id, trial.attempt_id)):
            trial.timed_out, trial.failed_tests, trial.tests = told.timed_out, told.failed_tests, told.tests
    return audited(analysis, batch.history) if batch.finished or batch.history else analysis, batch


def _finished(lines: "list[Line]", policy: Policy) -> "Analysis":
    """Only the challenges that need the processors go through them."""
    from projections.benchmark.audit import benchmark_policy
    from projections.benchmark.plain import plain_challenges, with_plain_challenges

    whole = benchmark_policy(policy)
    plain = plain_challenges([line.event for line in lines if line.event], whole)
    events, others = [], []
    for line in lines:
        if line.event and getattr(line.event.data, "challenge_id", None) in plain:
            events.append(line.event)
        else:
            others.append(line)
    rest = _processed(others, whole, len(others) // _SETTLEMENTS) if others else None
    return replace(
        with_plain_challenges(rest, events, whole) if events else rest or _processed([], whole), policy=policy
    )


def _processed(lines: "Collection[Line]", policy: Policy, least_batch: int = 0) -> "Analysis":
    from domain.template.family import unread_code
    from projections.benchmark.audit import Analysis
    from streams.local import BATCH, LocalRun

    run = LocalRun(policy, batch=max(BATCH, least_batch))
    with progress() as bars:
        bar = bars.add_task("Analysing", total=len(lines))
        for count, line in enumerate(lines, 1):
            if line.event is None:
                run.refuse(line.origin, str(line.refusal))
            else:
                run.send(line.event, line.origin)
            if count % _STEP == 0:
                bars.advance(bar, _STEP)
    report = run.finish()
    for text in unread_code(run.shards["template"].subjects.values()):
        note(text, "yellow")
    return Analysis(report, policy, run.log.trials(), run.latest)


def _check_destination(page: Path) -> None:
    """Before the work is done. `--html *.json` must not cost anyone their first result file."""
    if page.suffix.lower() not in (".html", ".htm") and os.path.isfile(page) and page.stat().st_size:
        raise UserError(f"--html {page}: this would overwrite that file. Name the page to write: --html report.html")
    if not os.path.isdir(page.parent):
        raise UserError(f"--html {page}: there is no folder {page.parent}")


def _write(page: Path, text: str) -> None:
    try:
        page.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"--html {page}: {error.strerror}") from None
