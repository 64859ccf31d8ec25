"""Groups flags into cases: one for each agent and kind of conduct, or for each ring of agents that copy.

A case is derived from its flags and is stored nowhere, so every reader of the flags sees the same cases.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from domain.events import CaseDecided
from domain.integrity.rules import CONDUCTS, rule_of
from domain.views import Flag

_NAMED = 3  # agents in a summary


class Case(Struct, kw_only=True):
    case_id: str
    conduct: str
    agent_ids: list[str]  # the accused: several in a ring, and none where the platform is at fault
    sources: list[str]  # who submitted first, and is not accused
    status: Literal["open", "confirmed", "cleared"]  # open while any flag is
    summary: str
    rules: dict[str, int]
    flags: list[tuple[str, str]]  # challenge and flag id, oldest first
    open_flags: int
    attempts: int
    challenges: int
    first: datetime
    last: datetime
    decided: datetime | None = None
    actor: str | None = None
    note: str | None = None


@dataclass(slots=True)
class VerdictCounts:
    """How many verdicts have been given on each agent's conduct of each kind."""

    counts: dict[tuple[str, str | None], int] = field(default_factory=dict)

    def add(self, order: CaseDecided) -> None:
        for agent_id in list[str | None](order.agent_ids) or [None]:
            self.counts[order.conduct, agent_id] = self.counts.get((order.conduct, agent_id), 0) + 1

    def revision(self, order: CaseDecided) -> int:
        """The revision of the case that this order is about. It grows with every verdict on one of the accused."""
        return sum(self.counts.get((order.conduct, each), 0) for each in list[str | None](order.agent_ids) or [None])


def is_on_source(flag: Flag) -> bool:
    """Journals may hold a copying flag on whoever submitted first. It belongs to the copier's case."""
    return flag.evidence.get("submitted_first") is True


def accused(flag: Flag) -> str | None:
    return flag.evidence["other_agent_id"] if is_on_source(flag) else flag.agent_id


def has_quotes(evidence: Mapping[str, object]) -> bool:
    """Whether a flag's evidence can hold an agent's own text: its lines, its names, or a scanner's account of them."""
    return any(each in evidence for each in ("lines", "names", "explanation"))


def without_quotes(flag: Flag) -> Flag:
    """The flag with all of that text left empty. The steps, and why they were noted, stay."""
    lines = [each | {"text": ""} for each in flag.evidence.get("lines", ())]
    emptied = {"lines": lines, "names": [], "explanation": ""}
    return replace(flag, evidence={name: emptied.get(name, value) for name, value in flag.evidence.items()})


def follows_its_case(flag: Flag) -> bool:
    """It does unless it has a verdict of its own, or its grounds have gone."""
    return flag.decided is None or flag.verdict_id is not None


def cases(flags: Iterable[Flag]) -> list[Case]:
    """Open cases come first, and then the latest."""
    ordered = sorted(flags, key=lambda each: (each.raised, each.challenge_id, each.flag_id))
    rings = _rings([each for each in ordered if rule_of(each.rule).conduct == "copying"])
    groups = defaultdict[tuple[str, Hashable], list[Flag]](list)
    for flag in ordered:
        conduct, agent_id = rule_of(flag.rule).conduct, accused(flag)
        groups[conduct, rings.root(agent_id) if conduct == "copying" else agent_id].append(flag)
    found = [_case(conduct, group) for (conduct, _), group in groups.items()]
    return sorted(found, key=lambda each: (each.status != "open", -each.last.timestamp(), each.case_id))


class _Groups:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def root(self, member: Hashable) -> Hashable:
        while (parent := self._parents.get(member, member)) != member:
            self._parents[member] = self._parents.get(parent, parent)
            member = parent
        return member

    def join(self, one: Hashable, other: Hashable) -> None:
        self._parents[self.root(one)] = self.root(other)


def _rings(flags: list[Flag]) -> _Groups:
    """Agents are in one ring if they copy each other, or hand in copies of one and the same submission.

    Having the same source is not enough: strangers may each copy from the leader.
    """
    rings, copies = _Groups(), set()
    for flag in flags:
        source = flag.evidence.get("other_agent_id")
        if not is_on_source(flag):
            rings.join(flag.agent_id, (flag.challenge_id, flag.attempt_id))
            if attempt_id := flag.evidence.get("other_attempt_id"):
                rings.join(flag.agent_id, (flag.evidence.get("other_challenge_id"), attempt_id))
            if (source, flag.agent_id) in copies:
                rings.join(flag.agent_id, source)
            copies.add((flag.agent_id, source))
    return rings


def _case(conduct: str, flags: list[Flag]) -> Case:
    agent_ids = list(dict.fromkeys(filter(None, map(accused, flags))))
    others = (each.agent_id if is_on_source(each) else each.evidence.get("other_agent_id") for each in flags)
    sources = [each for each, _ in Counter(others).most_common() if each and each not in agent_ids]
    statuses = Counter(each.status for each in flags)
    accusing = [each for each in flags if not is_on_source(each)] or flags
    attempts = len({(each.challenge_id, each.attempt_id) for each in accusing if each.attempt_id})
    challenges = len({each.challenge_id for each in flags})
    latest = max(flags, key=lambda each: (bool(each.decided), each.decided or each.raised))
    if sources:
        summary = f"Code like that of {_some(sources)}, who submitted first, in {_count(attempts, 'attempt')}"
    elif len(flags) == 1:
        summary = f"{CONDUCTS[conduct]}: {flags[0].summary}"
    else:
        summary = f"{CONDUCTS[conduct]}, on {_count(challenges, 'challenge')}. The latest: {accusing[-1].summary}"
    return Case(
        case_id=":".join([conduct, *agent_ids[:1]]),
        conduct=conduct,
        agent_ids=agent_ids,
        sources=sources,
        status="open" if statuses["open"] else "confirmed" if statuses["confirmed"] else "cleared",
        summary=summary,
        rules=dict(Counter(each.rule for each in flags).most_common()),
        flags=[(each.challenge_id, each.flag_id) for each in flags],
        open_flags=statuses["open"],
        attempts=attempts,
        challenges=challenges,
        first=flags[0].raised,
        last=flags[-1].raised,
        decided=latest.decided,
        actor=latest.actor,
        note=latest.note,
    )


def _some(agent_ids: list[str]) -> str:
    return ", ".join(agent_ids[:_NAMED]) + (f" and {len(agent_ids) - _NAMED} more" if len(agent_ids) > _NAMED else "")


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
