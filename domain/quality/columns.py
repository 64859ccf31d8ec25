"""A challenge's attempts as named columns of numbers, and the sample of them that signals and evidence read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domain.events import Components, JudgeRechecked
from domain.quality.shapes import are_passes_and_fails
from domain.quality.statistics import Array, Codes, Mask
from domain.views import Profile

JUDGES = Components.__struct_fields__

# What became of an attempt. A reference or an idle attempt is a control.
SCORED, ABANDONED, ERRORED, REFERENCE, IDLE = range(5)
# The status mask. A result that was voided for cheating still counts towards the exploits.
USABLE, VOID, VOID_FOR_CHEATING = range(3)

_FIRST_SCORES = 100  # which tell whether a challenge is marked pass or fail
_LATEST = 60  # attempts, which tell whether agents are repeating


class Column:
    """One named row of a `Columns` table."""

    def __init__(self, index: int) -> None:
        self.index = index

    def __get__(self, columns: "Columns", _: object = None) -> Array:
        values: Array = columns.table[self.index]
        return values


class Columns:
    """Some attempts, in the order in which their challenge accepted them. NaN stands for a value that is absent."""

    __slots__ = ("table",)

    order = Column(0)  # its place among all of the challenge's ended attempts, from 1
    status = Column(1)
    ending = Column(2)
    version = Column(3)
    time = Column(4)  # in seconds since 1970
    agent = Column(5)  # a small code, the same for all of one agent's attempts
    earlier = Column(6)  # how many attempts its agent had ended on this version before
    organization = Column(7)  # a code, or 0 for none
    run = Column(8)  # likewise
    time_used_s = Column(9)
    score = Column(10)  # after caps
    prior = Column(11)  # the agent's rating before it
    form = Column(12)  # how well the agent had just done on other challenges, on the scale of ratings
    difficulty = Column(13)
    matched = Column(14)  # 1 if the agent was matched to the challenge by skill
    agent_version = Column(15)  # a code, or 0 for none
    family = Column(16)  # the model family, as a place in the sample's `labels`, or 0 for none
    exploits = Column(17)  # likewise, the categories of exploit that were reported or confirmed
    iterations = Column(18)
    WIDTH = 19 + len(JUDGES)

    def __init__(self, table: Array) -> None:
        self.table = table

    def __len__(self) -> int:
        return int(self.table.shape[1])

    def __getitem__(self, attempts: slice | NDArray[Any]) -> "Columns":
        return Columns(self.table[:, attempts])

    def where(self, keep: Mask) -> "Columns":
        return self if keep.all() else Columns(self.table.compress(keep, axis=1))

    @property
    def components(self) -> Array:
        """A row of scores for each judge."""
        return self.table[-len(JUDGES) :]

    @property
    def has_components(self) -> Mask:
        present: Mask = ~np.isnan(np.fmax.reduce(self.components, axis=0))
        return present

    @property
    def is_finished(self) -> Mask:
        """Scored or abandoned, and not void."""
        finished: Mask = (self.ending <= ABANDONED) & (self.status == USABLE)
        return finished

    @property
    def is_scored(self) -> Mask:
        """Scored, and not void."""
        scored: Mask = (self.ending == SCORED) & (self.status == USABLE)
        return scored

    @property
    def agents(self) -> Codes:
        """The agents' codes, as indices."""
        return self.agent.astype(np.intp)


def index_of(column: str) -> int:
    index: int = vars(Columns)[column].index
    return index


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


@dataclass(frozen=True)
class Sample:
    """The attempts on one version that count as evidence.

    It holds all of the latest attempts, which are those after `unbroken_after` in the order. Of a long history before
    them it holds evenly spaced stretches, so that reading it takes bounded time.
    """

    profile: Profile
    attempts: Columns
    labels: Sequence[tuple[str, ...]] = ((),)
    rechecks: Sequence[JudgeRechecked] = ()  # the latest for each attempt and judge
    unbroken_after: int = 0
    unread_results: int = 0  # those in the stretches that it does not hold
    version: int = 1

    @cached_property
    def ended(self) -> Columns:
        """Agents' attempts, however they ended."""
        return self.attempts.where(self.attempts.ending <= ERRORED)

    @cached_property
    def finished(self) -> Columns:
        return self.attempts.where(self.attempts.is_finished)

    @cached_property
    def scored(self) -> Columns:
        return self.finished.where(self.finished.ending == SCORED)

    @cached_property
    def judged(self) -> Columns:
        """The scored ones, with those that were voided for cheating."""
        attempts = self.attempts
        return attempts.where(attempts.ending == SCORED) if attempts.status.any() else self.scored

    @cached_property
    def rated(self) -> Columns:
        """The scored ones whose agent's rating is known."""
        return self.scored.where(~np.isnan(self.scored.prior))

    @property
    def results(self) -> int:
        return len(self.scored) + self.unread_results

    def controls(self, kind: int) -> Columns:
        return self.attempts[self.attempts.ending == kind]

    @cached_property
    def pass_or_fail(self) -> bool:
        """Whether its profile or its first scores say so. A graded challenge that later collapses is not."""
        first = self.scored.score[:_FIRST_SCORES]
        return self.profile.distribution_profile == "binary" or are_passes_and_fails(first)

    @cached_property
    def repeating(self) -> bool:
        """Whether over a third of the latest attempts are by agents who have attempted it before."""
        earlier = self.ended.earlier[-_LATEST:]
        return 3 * int(np.count_nonzero(earlier)) > len(earlier)
