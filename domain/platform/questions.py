"""Answers the challenges that ask whether their agents have changed on other challenges too."""

import numpy as np

from domain.messages import AskIfElsewhere, Elsewhere, Send
from domain.platform.facts import QuestionAnswered
from domain.platform.history import UNEXPECTED, History, Rows
from domain.platform.incidents import LONGEST_SEARCH
from domain.platform.state import Platform
from domain.processor import Context, Decisions
from domain.quality.elsewhere import OtherAttempts, chances_of_change, common_gains
from domain.quality.statistics import FEWEST_AGENTS, Codes

_DAY_S = 86_400
_HEARD_EACH = 6  # attempts elsewhere since the question, by each agent on average, that an answer waits for
_HEARD_IN_DOUBT = 24  # likewise, while they may be failing everywhere. The platform has decided that by then.
_SOLVED_EACH = 1.5  # the solves among those that show that they are not
_MOST_AT_ONCE = 100  # questions


def answer(platform: Platform, context: Context, final: bool) -> Decisions:
    """Answers each question whose agents have been seen elsewhere since it was put, or will not be for now."""
    history = platform.history
    rows = history.usable(LONGEST_SEARCH, context.disqualified)
    unusual = [each for each in platform.incidents.values() if each.kind == "platform" and each.attempts != "released"]
    rows = rows.compress(~history.covered(rows, unusual)) if unusual else rows
    for question, cause in list(platform.questions.values())[: None if final else _MOST_AT_ONCE]:
        asked_at, agents = question.time.timestamp(), _columns(history, question)
        heard = _is_enough(_elsewhere(history, rows, question, agents, asked_at), len(question.agent_ids))
        if final or heard or len(history.latest) == 1 or platform.clock.timestamp() > asked_at + _DAY_S:
            reply = Elsewhere(question, controls_are_wrong=_controls_are_wrong(history, question, context))
            if question.agent_ids and question.moments:
                moments = [(time, base) for _, time, base in question.moments]
                others = _attempts(
                    _elsewhere(history, rows, question, agents, min(base for _, base in moments)), agents
                )
                many = context.policy.platform.outage.many
                chances = chances_of_change(others, len(question.agent_ids), moments, many).round(5)
                line = context.policy.attempts.solved_above / 100
                reply.gains = [common_gains(others, *each, chances[1, at], line) for at, each in enumerate(moments)]
                reply.falls, reply.rises, reply.losses = np.where(np.isnan(chances), None, chances).tolist()  # type: ignore[call-overload]
            yield QuestionAnswered(question.challenge_id)
            yield Send("challenge", question.challenge_id, reply, cause)


def _is_enough(since: Rows, agents: int) -> bool:
    """Whether the attempts made elsewhere since a question tell a bad challenge from the start of a bad night."""
    solved = since["score"].clip(0).sum(dtype=float) / 100
    expected = since["expected"][since["expected"] != UNEXPECTED].sum(dtype=float) / 100
    as_usual = solved >= max(_SOLVED_EACH * agents, 0.6 * expected)
    return len(since) >= (_HEARD_EACH if as_usual else _HEARD_IN_DOUBT) * agents


def _columns(history: History, question: AskIfElsewhere) -> Codes:
    """Each agent's place in the question, or -1."""
    columns = np.full(len(history.agents), -1)
    for at, agent_id in enumerate(question.agent_ids):
        if agent_id in history.agents:
            columns[history.agents[agent_id]] = at
    return columns


def _elsewhere(history: History, rows: Rows, question: AskIfElsewhere, columns: Codes, first: float) -> Rows:
    """The attempts of a question's agents on other challenges, from this time to a day after the question."""
    times = rows["time"]
    rows = rows[times.searchsorted(first) : times.searchsorted(question.time.timestamp() + _DAY_S, "right")]
    return rows[(columns[rows["agent"]] >= 0) & (rows["version"] != history.latest.get(question.challenge_id))]


def _attempts(rows: Rows, columns: Codes) -> OtherAttempts:
    shares = np.where(rows["score"] >= 0, rows["score"].astype(float) / 100, np.nan)
    versions = rows["agent_version"].astype(float)
    return OtherAttempts(columns[rows["agent"]], rows["version"].astype(np.intp), rows["time"].copy(), shares, versions)


def _controls_are_wrong(history: History, question: AskIfElsewhere, context: Context) -> tuple[bool, bool]:
    """Whether references have lately failed, and whether idle attempts have passed, on many challenges."""
    policy, since = context.policy, question.time.timestamp() - _DAY_S
    challenges = [history.current(each) for each in history.latest]
    many = max(FEWEST_AGENTS, min(policy.platform.outage.many, len(challenges) / 2))

    def count(kind: str, solved: bool) -> int:
        latest = (each.controls[kind] for each in challenges if kind in each.controls)
        return sum(time >= since and (score > policy.attempts.solved_above) == solved for time, score in latest)

    return count("reference", False) >= many, count("idle", True) >= many
