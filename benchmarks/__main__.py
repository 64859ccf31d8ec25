"""Measures speed and memory beside their targets, the latest release and the peers, on a local stack of its own."""

import argparse
import asyncio
import gc
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.release import BASELINE, checked_out
from benchmarks.speed import comparison, correction, live, offline, recovery
from benchmarks.speed.deployment import Deployment
from benchmarks.speed.figures import Figure
from benchmarks.speed.history import EACH, History
from benchmarks.speed.sending import PARTITIONS
from gauntlet.stack.running import RunningStack, running_stack
from gauntlet.terminal import note, table

# In the order in which they run, once `sustained` has sent the history.
ON_THE_HISTORY = {
    "storage": live.storage,
    "idle": live.idle,
    "quarantine": live.quarantine,
    "delay": live.delay,
    "rebuild": live.rebuild,
    "takeover": recovery.takeover,
    "restart": recovery.restart,
}
SUSTAINED = ("sustained", *ON_THE_HISTORY, "baseline", "peers")
LIVE = (*SUSTAINED, "large-quarantine", "memory")
NAMES = ("analyze", "audit", "rescore", "scaling", *LIVE)
QUICK = ("analyze", "audit", "rescore", "scaling", "sustained", "delay", "baseline", "large-quarantine", "memory")
SHAPES = {"platform": History.of_platform, "crowd": History.of}


def measure(names: set[str], options: argparse.Namespace, folder: Path) -> Iterator[Figure]:
    baseline = checked_out(options.baseline, folder) if names & {"baseline", "analyze", "audit"} else {}
    if "analyze" in names:
        yield from offline.analyze(folder, SHAPES[options.shape](options.sample), baseline)
    if "audit" in names:
        yield from offline.audit(folder, options.swebench, baseline)
    if "rescore" in names:
        yield from offline.rescore(options.scaling)
    if "scaling" in names:
        yield from offline.scaling(options.scaling)
    if names.intersection(LIVE):
        settings = {"GAUNTLET_PARTITIONS": str(PARTITIONS)}
        with running_stack(folder / "stack", worker=False, environment=settings, kafka_login=False) as stack:
            if names.intersection(SUSTAINED):
                yield from _on_one_history(names, options, stack, baseline)
            for name, history, take in (
                ("large-quarantine", History(options.large, 100, 1), correction.large_quarantine),
                ("memory", History(options.memory, 2000, 200), live.memory),
            ):
                if name in names:
                    deployment = Deployment(stack, name.replace("-", "_"), history)
                    with deployment.worker:
                        yield from asyncio.run(take(deployment))


def _on_one_history(
    names: set[str], options: argparse.Namespace, stack: RunningStack, baseline: dict[str, str]
) -> Iterator[Figure]:
    today = Deployment(stack, "today", SHAPES[options.shape](options.attempts))
    with today.worker:
        rate, *others = asyncio.run(live.sustained(today))
        yield from (rate, *others)
        if names.intersection(ON_THE_HISTORY):
            yield from asyncio.run(live.tables(today))
        for name, take in ON_THE_HISTORY.items():
            if name in names:
                yield from asyncio.run(take(today))
    if "baseline" in names:
        earlier = Deployment(stack, "baseline", today.history, baseline)
        with earlier.worker:
            figures = asyncio.run(live.sustained(earlier))
        yield from (Figure(f"{options.baseline}: {it.measure}", it.value, it.unit) for it in figures)
        yield Figure("Input to published rating: to the baseline", rate.value / figures[0].value, "x", at_least=2)
    if "peers" in names:
        yield from asyncio.run(
            comparison.compare(today.connection, stack.folder, options.sample, options.quix_python, rate.value)
        )


def _size(text: str) -> int:
    if int(text) < 10_000 or int(text) % EACH:
        raise argparse.ArgumentTypeError(f"give a multiple of {EACH}, from 10000 up")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all, if none is named")
    parser.add_argument("--quick", action="store_true", help=f"in about ten minutes, only {', '.join(QUICK)}")
    parser.add_argument("--attempts", type=_size, help="in the live history: 1000000, or with --quick 100000")
    parser.add_argument("--memory", type=_size, default=600_000, help="attempts by 2,000 agents, to measure memory")
    parser.add_argument("--swebench", type=Path, help="SWE-bench Verified's results, or else a table of that size")
    parser.add_argument("--shape", choices=SHAPES, default="platform", help="few agents who retry, or very many")
    parser.add_argument("--large", type=_size, default=250_000, help="attempts on the challenge that is quarantined")
    parser.add_argument("--baseline", default=BASELINE, help="the commit to compare with")
    parser.add_argument("--sample", type=_size, help="attempts for the peers and analyze: at most 100000 by default")
    parser.add_argument("--scaling", type=_size, help="attempts in the larger run: at most 50000, or 30000 if quick")
    parser.add_argument("--quix-python", default=sys.executable, help="an interpreter that has quixstreams")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no measure called {min(unknown)}")
    options.attempts = options.attempts or (100_000 if options.quick else 1_000_000)
    options.sample = options.sample or min(options.attempts, 100_000)
    options.scaling = options.scaling or min(options.attempts, 30_000 if options.quick else 50_000)
    gc.set_threshold(100_000, 20, 100)  # as the command line does
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for figure in measure(set(options.names or (QUICK if options.quick else NAMES)), options, Path(folder)):
            rows.append(figure.row())
            note(" ".join(rows[-1]))
    table(f"A {options.shape} with {options.attempts:,} attempts", ["Measure", ">Figure", "Unit", "Target", ""], rows)


if __name__ == "__main__":
    main()
