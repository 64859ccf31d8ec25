"""Gathers attempts as plain trials, and counts their errors by agent and by task.

An errored trial is not rated, so an agent that errs on whatever is hard looks better than it is. Every report
therefore gives each score both ways: without the errors, and with them as zeros.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from domain.audit.results import Trial
from domain.challenge.facts import AttemptRestated, ChallengeDescribed, ResultAccepted
from domain.events import AttemptErrored, AttemptScored
from domain.facts import Applied
from domain.journal import Entry
from domain.views import Standing

_LONGEST_KIND = 60
_MOST_KINDS = 10
_OF_TRIALS = frozenset({ResultAccepted, AttemptRestated, Applied, ChallengeDescribed})


class ErrorCount(Struct, kw_only=True):
    trials: int  # scored or errored
    errored: int
    score_without_errors: float | None  # None if no trial was scored
    score_counting_errors: float
    kinds: dict[str, int]  # the ten commonest, in that order, where a file tells them


class AgentErrors(ErrorCount, kw_only=True):
    agent_id: str


class TaskErrors(ErrorCount, kw_only=True):
    challenge_id: str


class Errors(ErrorCount, kw_only=True):
    """The totals, and the agents and tasks that have any errors, those with the largest share first."""

    agents: list[AgentErrors]
    tasks: list[TaskErrors]


class TrialLog:
    """Gathers trials from the facts in the challenges' journals."""

    def __init__(self) -> None:
        self._trials: dict[tuple[str, str], Trial] = {}
        self._canaries: dict[str, bool] = {}

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if type(entry.fact) in _OF_TRIALS:
                self._add(entry)

    def _add(self, entry: Entry) -> None:
        fact, trials = entry.fact, self._trials
        if type(fact) is ResultAccepted:
            standing = fact.standing
            trial = trials[entry.key, standing.attempt_id] = trial_of(fact.result, standing.time)
            _stand(trial, standing)
        elif type(fact) is AttemptRestated:
            standing = fact.standing
            key = entry.key, standing.attempt_id
            if key not in trials and standing.time <= entry.cause.time:  # an abandonment that the policy rates
                trials[key] = Trial(standing.agent_id, *key, standing.score, standing.time)
            self.restate(standing)
        elif type(fact) is Applied and type(error := fact.data) is AttemptErrored:
            trials[entry.key, error.attempt_id] = trial_of(error, entry.cause.time)
        elif type(fact) is ChallengeDescribed:
            self._canaries[entry.key] = fact.profile.canary

    def restate(self, standing: Standing) -> None:
        trial = self._trials.get((standing.challenge_id, standing.attempt_id))
        if trial and trial.score is not None:
            _stand(trial, standing)

    def trials(self) -> list[Trial]:
        """Canaries are left out: they are never rated, and a report is made to be passed on."""
        return [each for each in self._trials.values() if not self._canaries.get(each.challenge_id)]


def trial_of(it: AttemptScored | AttemptErrored, time: datetime) -> Trial:
    """The trial as its event gives it, before any cap or correction."""
    trial = Trial(
        it.agent_id,
        it.challenge_id,
        it.attempt_id,
        None,
        time,
        it.run_id,
        it.agent_version,
        it.control,
        it.input_tokens,
        it.output_tokens,
        it.cost_usd,
    )
    if isinstance(it, AttemptScored):
        trial.score = it.score
    else:
        trial.error = kind_of(it.reason)
    return trial


def _stand(trial: Trial, standing: Standing) -> None:
    trial.score, trial.difficulty = standing.score, standing.difficulty
    trial.spoiled, trial.voided = standing.status != "counted", standing.status == "voided"


def kind_of(reason: str | None) -> str | None:
    """The start of an error's reason, up to a colon or a line's end, so that like errors are counted together."""
    return (reason or "").strip().partition("\n")[0].partition(": ")[0][:_LONGEST_KIND].strip() or None


def in_words(errors: Errors) -> str:
    start = f"{errors.errored:,} of {errors.trials:,} trials errored and are not rated."
    if errors.score_without_errors is None:
        return start
    return (
        f"{start} The mean score is {errors.score_without_errors:.1f}% without them, and"
        f" {errors.score_counting_errors:.1f}% counting them as failures."
    )


def errors_in(trials: Sequence[Trial], kinds: bool = True) -> Errors | None:
    """The agents' errors. Controls are left out, and so are voided scores."""
    errored = [each for each in trials if each.score is None and not each.control]
    scored = (each for each in trials if not (each.voided or each.control))
    return count_errors(
        [(each.agent_id, each.challenge_id, each.error if kinds else None, 1) for each in errored],
        ((each.agent_id, each.challenge_id, each.score, 1) for each in scored if each.score is not None),
    )


def count_errors(
    errored: Sequence[tuple[str, str, str | None, int]], scored: Iterable[tuple[str, str, float, int]]
) -> Errors | None:
    """None if there are none. A row has an agent, a task, an error's kind or the sum of scores, and a count."""
    if not errored:
        return None
    whole, agents, tasks = _Totals(), defaultdict[str, _Totals](_Totals), defaultdict[str, _Totals](_Totals)
    for agent_id, task_id, kind, count in errored:
        for totals in whole, agents[agent_id], tasks[task_id]:
            totals.kinds[kind] += count
    for agent_id, task_id, points, count in scored:
        for found in whole, agents.get(agent_id), tasks.get(task_id):
            if found:
                found.scored += count
                found.points += points
    return Errors(
        **whole.fields(),
        agents=[AgentErrors(agent_id=name, **totals.fields()) for name, totals in _worst_first(agents)],
        tasks=[TaskErrors(challenge_id=name, **totals.fields()) for name, totals in _worst_first(tasks)],
    )


class _Totals:
    def __init__(self) -> None:
        self.scored, self.points = 0, 0.0
        self.kinds: Counter[str | None] = Counter()

    def fields(self) -> dict[str, Any]:
        trials = self.scored + self.kinds.total()
        kinds = sorted((-count, kind) for kind, count in self.kinds.items() if kind)
        return {
            "trials": trials,
            "errored": self.kinds.total(),
            "score_without_errors": round(self.points / self.scored, 4) if self.scored else None,
            "score_counting_errors": round(self.points / trials, 4),
            "kinds": {kind: -count for count, kind in kinds[:_MOST_KINDS]},
        }


def _worst_first(groups: dict[str, _Totals]) -> list[tuple[str, _Totals]]:
    return sorted(groups.items(), key=lambda it: (it[1].scored / it[1].kinds.total(), -it[1].kinds.total(), it[0]))
