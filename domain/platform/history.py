"""Every ended attempt on the platform, in columns that numpy can take whole."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain, pairwise
from struct import Struct as Layout
from typing import Any
from zlib import crc32

import numpy as np

from domain.messages import ChallengeUpdate, Observation
from domain.rating.fit import Cells, Floats, Indices, Mask, tabulate_parts
from domain.stored import StoredDict, StoredList, stored_dict
from domain.views import Incident

Rows = Any  # an array of `_COLUMNS`. Its `compress` is ten times as fast as a mask in brackets.

ABANDONED, _UNUSABLE, ERRORED = -1.0, -2.0, -3.0  # in place of a score
UNEXPECTED = 255  # in place of an expectation, where the challenge had none or the score has been corrected since
_ROW = Layout("<iifdBBB?I")
_COLUMNS = np.dtype(
    [
        *(("version", "<i4"), ("agent", "<i4"), ("score", "<f4"), ("time", "<f8")),
        *(("expected", "u1"), ("finishing", "u1"), ("record", "u1"), ("assigned", "?"), ("agent_version", "<u4")),
    ]
)
_BLOCK, _BLOCKS_AT_ONCE = 1024, 128  # rows that are packed together, and how many such blocks a fit reads at a time
_PAGE = 64
_RECENT, _STRAYS, _STRAY_GAP_S = 200, 3, 7 * 86_400


@dataclass(slots=True)
class ChallengeVersion:
    """One version of a challenge. Each has a difficulty of its own, so a fix starts from new evidence."""

    index: int
    challenge_id: str
    version: int
    authored: float
    canary: bool
    in_play: bool
    public_since: datetime
    calibrated: tuple[float, float] | None = None  # the difficulty and standard error last sent
    controls: dict[str, tuple[float, float]] = field(default_factory=dict)  # the time and score of the latest of a kind


@dataclass(slots=True)
class History:
    versions: list[ChallengeVersion] = field(default_factory=list)
    numbered: dict[tuple[str, int], int] = field(default_factory=dict)  # places among those, by challenge and version
    latest: dict[str, int] = field(default_factory=dict)  # likewise, of each challenge's current version
    canaries: dict[str, None] = field(default_factory=dict)  # those in play
    agents: dict[str, int] = field(default_factory=dict)  # in the order of their indices
    # By an agent's index, what it last said of itself: its organisation, and its version with that version's code.
    described: list[tuple[str | None, str | None, int]] = field(default_factory=list)
    # The rows' places, by challenge and by the attempt's number. A page holds neighbours, which are corrected together.
    pages: StoredDict[tuple[str, int], dict[int, int]] = stored_dict(tuple[str, int], dict[int, int])
    unnumbered: StoredDict[tuple[str, str], int] = stored_dict(tuple[str, str], int)  # by challenge and attempt
    blocks: StoredList[bytearray] = field(default_factory=partial(StoredList, bytearray, 1))
    size: int = 0

    def __len__(self) -> int:
        return self.size

    def current(self, challenge_id: str) -> ChallengeVersion:
        return self.versions[self.latest[challenge_id]]

    def record(self, update: ChallengeUpdate) -> None:
        version = self._describe(update)
        for each in update.attempts:
            if each.control:
                if each.score is not None and each.version is None:
                    version.controls[each.control] = each.time.timestamp(), each.score
                continue
            score = (
                _UNUSABLE
                if not each.usable
                else ERRORED
                if each.errored
                else ABANDONED
                if each.score is None
                else each.score
            )
            agent = self.agents.get(each.agent_id)
            agent = self._new_agent(each.agent_id) if agent is None else agent
            index = version.index if each.version is None else self._earlier(version, each.version).index
            place = self._place_of(update.challenge_id, each)
            if is_new := place == self.size:
                self.size += 1
                if place % _BLOCK == 0:
                    self.blocks.append(bytearray(_BLOCK * _ROW.size))
            block, at = self.blocks.editing(place // _BLOCK), place % _BLOCK * _ROW.size
            rest: tuple[Any, ...]
            if each.expected is not None:
                rest = each.expected, each.finishing, each.record, each.assigned, self._version_code(agent, each)
            elif is_new:
                rest = UNEXPECTED, UNEXPECTED, 0, each.assigned, 0
            else:
                _, _, before, _, expected, *kept = _ROW.unpack_from(block, at)
                rest = (UNEXPECTED if min(before, score) >= 0 and abs(before - score) > 1e-3 else expected), *kept
            _ROW.pack_into(block, at, index, agent, score, each.time.timestamp(), *rest)

    def cells(self, disqualified: Collection[str], left_out: Collection[Incident] = ()) -> Cells | None:
        """The usable results, by agent and version, if there are any. Of very many pairs, only the latest."""
        usable = (
            it.compress((it["score"] >= 0) & self._admitted(it["agent"], disqualified) & ~self.covered(it, left_out))
            for it in self._parts()
        )
        parts = ((it["agent"].astype(np.intp), it["version"], it["score"].astype(float)) for it in usable if len(it))
        return tabulate_parts(chain([first], parts)) if (first := next(parts, None)) else None

    def usable(self, last: int, disqualified: Collection[str]) -> Rows:
        """The usable attempts among those last heard of, in order of time."""
        rows = self._last(last)
        keep = np.flatnonzero((rows["score"] != _UNUSABLE) & self._admitted(rows["agent"], disqualified))
        return rows.take(keep[rows["time"][keep].argsort(kind="stable")])

    def covered(self, rows: Rows, incidents: Iterable[Incident]) -> Mask:
        """Which of these attempts belong to one of the incidents."""
        found, times = np.zeros(len(rows), bool), rows["time"]
        earliest = times.min(initial=np.inf)
        for each in incidents:
            if (until := each.until.timestamp() if each.until else np.inf) >= earliest:
                within = (times >= each.since.timestamp()) & (times <= until)
                if each.subject:
                    within &= np.isin(rows["agent"], self.agents_of(each))
                found |= within & np.isin(rows["version"], self.versions_of(each)) if each.confined else within
        return found

    def agents_of(self, incident: Incident) -> list[int]:
        if incident.kind == "agent":
            return [self.agents[incident.subject or ""]]
        return [index for index, each in enumerate(self.described) if each[0] == incident.subject]

    def versions_of(self, incident: Incident) -> Indices:
        """Every version of the challenges that an incident struck."""
        struck = set(incident.challenge_ids)
        return np.array([each.index for each in self.versions if each.challenge_id in struck], np.intp)

    def organizations(self) -> Indices:
        """A code for each agent's organisation. An agent that names none is one of its own."""
        codes: dict[object, int] = {}
        return np.array([codes.setdefault(it[0] or at, len(codes)) for at, it in enumerate(self.described)], np.intp)

    def latest_time(self, new: int) -> float:
        """The time of the attempts last heard of, without a few stray dates that lie far ahead of the others."""
        latest = np.sort(self._last(new + _RECENT)["time"])[: -_STRAYS - 2 : -1].tolist()
        return float(min((time for ahead, time in pairwise(latest) if ahead - time > _STRAY_GAP_S), default=latest[0]))

    def authored(self) -> Floats:
        return np.array([each.authored for each in self.versions], np.float64)

    def is_canary(self) -> Mask:
        return np.array([each.canary for each in self.versions], np.bool_)

    def challenge_ids(self, versions: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self.versions[index].challenge_id for index in versions))

    def _place_of(self, challenge_id: str, seen: Observation) -> int:
        """That of the attempt's row, or else the next free one."""
        if not seen.number or (challenge_id, seen.attempt_id) in self.unnumbered:
            return self.unnumbered.setdefault((challenge_id, seen.attempt_id), self.size)
        name = challenge_id, seen.number // _PAGE
        page = self.pages[name] = self.pages.get(name) or {}
        return page.setdefault(seen.number, self.size)

    def _new_agent(self, agent_id: str) -> int:
        self.described.append((None, None, 0))
        return self.agents.setdefault(agent_id, len(self.agents))

    def _version_code(self, agent: int, seen: Observation) -> int:
        """Notes what an agent says of itself, and returns a code for its version."""
        organization, version, code = self.described[agent]
        if (seen.organization or organization) != organization or (seen.agent_version or version) != version:
            version = seen.agent_version or version
            code = crc32(version.encode()) if version else 0
            self.described[agent] = seen.organization or organization, version, code
        return code

    def _last(self, count: int) -> Rows:
        first = max(self.size - count, 0)
        rows = np.frombuffer(b"".join(self.blocks[first // _BLOCK :]), _COLUMNS)
        return rows[first % _BLOCK : self.size - first // _BLOCK * _BLOCK]

    def _parts(self) -> Iterator[Rows]:
        """All the rows, the newest first."""
        for end in range(len(self.blocks), 0, -_BLOCKS_AT_ONCE):
            first = max(end - _BLOCKS_AT_ONCE, 0)
            yield np.frombuffer(b"".join(self.blocks[first:end]), _COLUMNS)[: self.size - first * _BLOCK]

    def _admitted(self, agents: Indices, disqualified: Collection[str]) -> Mask:
        return np.isin(agents, [self.agents[each] for each in disqualified if each in self.agents], invert=True)

    def _earlier(self, current: ChallengeVersion, number: int) -> ChallengeVersion:
        """An earlier version. One can be replaced within the batch that published it, and so go unheard of."""
        if (name := (current.challenge_id, number)) not in self.numbered:
            self.numbered[name] = index = len(self.versions)
            self.versions.append(replace(current, index=index, version=number, calibrated=None, controls={}))
        return self.versions[self.numbered[name]]

    def _describe(self, update: ChallengeUpdate) -> ChallengeVersion:
        key = update.challenge_id
        known = self.current(key) if key in self.latest else None
        described = update.authored_difficulty, update.canary, update.in_play, update.public_since
        if known is None or known.version != update.version:
            known = ChallengeVersion(len(self.versions), key, update.version, *described)
            self.latest[key] = self.numbered[key, known.version] = known.index
            self.versions.append(known)
        elif known.authored != update.authored_difficulty:
            known.calibrated = None
        known.authored, known.canary, known.in_play, known.public_since = described
        if known.canary and known.in_play:
            self.canaries[key] = None
        elif self.canaries:
            self.canaries.pop(key, None)
        return known
