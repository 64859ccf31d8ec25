"""The measures of `gauntlet analyze`, which needs no servers."""

import gc
import os
import random
import resource
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from time import process_time

import msgspec
import numpy as np

from benchmarks.speed.figures import Figure, expect
from benchmarks.speed.history import History, Keyed
from domain.cloudevents import parse
from domain.policy import Policy
from streams.local import LocalRun

_SHAPES: dict[str, Callable[[int], History]] = {
    "in all": History.of,
    "on one challenge": lambda attempts: History(attempts, attempts // 100, 1),
    "by one agent": lambda attempts: History(attempts, 1, max(attempts // 1000, 2)),
}


def analyze(folder: Path, history: History, baseline: Mapping[str, str]) -> list[Figure]:
    """The whole command, from its launch to its report in JSON. `baseline` is the environment of the earlier build."""
    one, whole = _written(folder / "one.jsonl", History(1, 1, 1)), _written(folder / "history.jsonl", history)
    start_up = min(_timed_command(one, 1) for _ in range(3))
    _timed_command(one, 1, baseline)  # compiles it
    ours, earlier = _in_turns(whole, history.attempts, baseline, turns=2)
    return [
        Figure("analyze", history.attempts / ours, "attempts/s"),
        Figure(f"analyze of {history.attempts:,} attempts: to the baseline", earlier / ours, "x", at_least=3),
        Figure("analyze: one attempt", start_up, "s", at_most=1),
    ]


def audit(folder: Path, swebench: Path | None, baseline: Mapping[str, str]) -> list[Figure]:
    """`analyze` of a finished benchmark: the file that is given, or a seeded one of SWE-bench Verified's size."""
    path, name = swebench or folder / "results.csv", "SWE-bench Verified" if swebench else "134 agents on 500 tasks"
    if not swebench:
        rng = np.random.default_rng(4)
        passed = rng.normal(0, 1.3, (134, 1)) - rng.normal(0, 2.5, 500) > rng.logistic(size=(134, 500))
        rows = (f"agent-{agent},task-{task},{100 * it}\n" for (agent, task), it in np.ndenumerate(passed))
        path.write_text("agent_id,challenge_id,score\n" + "".join(rows))
    ours, earlier = _in_turns(path, 67_000, baseline, turns=3)
    return [Figure(f"Audit of {name}", ours, "s"), Figure("Audit: to the baseline", earlier / ours, "x", at_least=5)]


def rescore(attempts: int) -> list[Figure]:
    """CPU time of the processors for results that are each rescored, against that for the results alone."""
    figures = []
    for history in (History(1800, 6, 1), History.of_platform(attempts)):
        alone, rescored = _timed_run(history), _timed_run(history, then=history.rescored())
        name = f"A rescore for each of {history.attempts:,} results"
        figures.append(Figure(name, rescored / alone, "x the time", at_most=4))
    return figures


def scaling(attempts: int) -> list[Figure]:
    """CPU time of the processors in this process, since a command's start-up would flatter the ratio."""
    figures = []
    for shape, history_of in _SHAPES.items():
        for order in ("oldest first", "newest first", "shuffled"):
            few, all_of_them = history_of(attempts // 10), history_of(attempts)
            times = [_timed_run(each, order) for each in (few, few, all_of_them, few, few)]
            large, small = times.pop(2), sum(times) / len(times)
            name = f"Ten times the attempts {shape}, {order}"
            figures.append(Figure(name, large / small, f"x the time ({attempts / large:,.0f}/s)", at_most=12))
    return figures


def _written(path: Path, history: History) -> Path:
    with path.open("wb") as file:
        for batch in (history.published(), *history.scored(), history.rechecked()):
            file.writelines(event + b"\n" for _, event in batch)
    return path


def _in_turns(path: Path, attempts: int, baseline: Mapping[str, str], turns: int) -> list[float]:
    """Each build's mean time. They take turns, since a shared machine's speed drifts."""
    times = [[_timed_command(path, attempts, build) for build in ({}, baseline)] for _ in range(turns)]
    return np.mean(times, axis=0).tolist()


def _timed_command(path: Path, attempts: int, build: Mapping[str, str] = {}) -> float:
    """CPU time, which on a quiet machine is the time that it takes."""
    began = _children_cpu_seconds()
    command = [sys.executable, "-P", "-m", "gauntlet", "analyze", str(path), "--json"]
    environment = {**os.environ, **build, "PYTHONDONTWRITEBYTECODE": ""}  # an installed build is compiled
    output = subprocess.run(command, capture_output=True, check=True, env=environment).stdout
    seconds = _children_cpu_seconds() - began
    report = msgspec.json.decode(output)
    if report.get("audit"):  # which leaves the results on faulty tasks unrated
        expect("results read", report["events"]["applied"] - len(report["challenges"]), attempts)
    else:
        expect("rated attempts", sum(it["rated_attempts"] for it in report["agents"]), attempts)
    return seconds


def _children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@cache
def _warm_up() -> None:
    """Makes the imports that the first run would otherwise pay for."""
    _run(History.of(2000), "oldest first", ())


def _timed_run(history: History, order: str = "oldest first", then: Sequence[Keyed] = ()) -> float:
    _warm_up()
    return _run(history, order, then)


def _run(history: History, order: str, then: Sequence[Keyed]) -> float:
    results = [event for batch in history.scored() for event in batch][:: -1 if order == "newest first" else 1]
    if order == "shuffled":
        random.Random(1).shuffle(results)
    events = [parse(event, history.end) for _, event in (*history.published(), *results, *history.rechecked(), *then)]
    gc.collect()
    began, run = process_time(), LocalRun(Policy())
    for number, event in enumerate(events):
        run.send(event, f"history:{number}")
    report = run.finish()
    seconds = process_time() - began
    expect("applied events", report.events["applied"], len(events))
    expect("rated attempts", sum(it.rated_attempts for it in report.agents), history.attempts)
    return seconds
