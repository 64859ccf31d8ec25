"""The similarity of two solutions: how much of one, or of one of its files, is found in the other.

Starter code is taken out of both. One side's solution is then held against those functions of the other side that
match it best, so that nothing which is added to a copy can dilute it.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from domain.fingerprint import Fingerprint, unpack

Unit = Counter[int]
"""The fragments of one function, with how often each occurs."""

Fragments = NDArray[np.int64]
"""A sorted set of fragments. Each repeat of a fragment has a hash of its own, so that a set can count."""

MIN_FRAGMENTS = 40
"""About seven statements. Below that, people who never met write the same thing."""

MIN_PART = 2 * MIN_FRAGMENTS
"""Less than this can turn up by chance in larger code, so it does not count as a file, or as contained."""

FULL_SIZE = 200
"""About 35 statements. Smaller solutions of one task often come close by chance, so their differences weigh more."""

MAX_REPEATS = 12
"""Saying one thing a thousand times is no more evidence than saying it a dozen times."""

NOTHING: Fragments = np.empty(0, np.int64)

_FILE_SHARE, _LARGE_FILE, _MAX_FILES, _FILES_TRIED = 0.2, 400, 32, 2
_TOO_SMALL_CEILING = 0.8
_USUAL, _ALIKE = 0.5, 0.85  # the similarity of independent solutions, and the default line
_GOLDEN_RATIO = 0x9E3779B1
_MAX_HOLDERS = 16
_CANDIDATES = 4
_SLIGHT_EDIT = 24
"""The fragments that changing two or three statements brings."""


def is_too_small(size: int) -> bool:
    return size < MIN_FRAGMENTS


class Counterparts:
    """Some functions, among which to find the one that another was made from."""

    def __init__(self, units: Iterable[Unit] = ()) -> None:
        self.units = list(units)
        self._sizes = [unit.total() for unit in self.units]
        self._holders: dict[int, list[int]] = {}
        self._identical = {frozenset(unit.items()): position for position, unit in enumerate(self.units)}
        for position, unit in enumerate(self.units):
            for fragment in unit:
                holders = self._holders.setdefault(fragment, [])
                if len(holders) < _MAX_HOLDERS:
                    holders.append(position)

    def find(self, unit: Unit) -> int | None:
        """The position of the function that is half contained in this one, or that holds nearly all of it."""
        if (same := self._identical.get(frozenset(unit.items()))) is not None:
            return same
        votes = Counter(chain.from_iterable(self._holders.get(fragment, ()) for fragment in unit))
        size, best, most = unit.total(), None, 0
        for position, _ in votes.most_common(_CANDIDATES):
            other = self.units[position]
            shared = sum(min(count, other.get(fragment, 0)) for fragment, count in unit.items())
            if shared > most and (shared >= 0.5 * self._sizes[position] or shared >= 0.8 * size):
                best, most = position, shared
        return best


class Starter:
    """All the starter code that a family has registered."""

    def __init__(self, fingerprints: tuple[Fingerprint, ...]) -> None:
        self._packed = dict.fromkeys(unit for each in fingerprints for unit in each.units)
        self._functions = Counterparts(Counter(unpack(unit)) for unit in self._packed)
        self.names = {name for each in fingerprints for name in unpack(each.names)}

    def added_to(self, packed: bytes) -> tuple[int, ...]:
        """What the author added to a function. To one that is the starter's, slightly edited, that is nothing."""
        if packed in self._packed:
            return ()
        hashes = unpack(packed)
        if not self._packed or (position := self._functions.find(unit := Counter(hashes))) is None:
            return hashes
        own = tuple((unit - self._functions.units[position]).elements())
        return () if len(own) <= min(_SLIGHT_EDIT, len(hashes) - len(own)) else own


class Solution:
    """What a submission adds to the starter code, laid out for comparing."""

    def __init__(self, fingerprint: Fingerprint, starter: Starter) -> None:
        units = [starter.added_to(packed) for packed in fingerprint.units]
        self.names = set(unpack(fingerprint.names)) - starter.names
        self._unit_count = len(units)
        hashes = np.fromiter(chain.from_iterable(units), np.int64)
        owners = np.repeat(np.arange(len(units)), [len(unit) for unit in units])
        order = np.lexsort((owners, hashes))
        self._hashes, self._units = hashes[order], owners[order]
        self._repeats = _repeats(self._hashes)
        self._repeats_in_unit = _repeats(self._hashes * len(units) + self._units)

        roles = np.array(fingerprint.roles or ["solution"] * len(units), str)[self._units]
        files = np.array(fingerprint.files or [0] * len(units), np.int64)[self._units]
        solves = roles == "solution"
        if not solves.any():  # The task was to write tests.
            solves = roles == "test"
        self._is_beside = np.bincount(self._units[solves], minlength=len(units)) == 0
        self.everything = _as_set(self._hashes)
        self.whole = _as_set(self._hashes[solves])
        self.size = len(self.whole)
        sizes = np.bincount(files[solves])
        least = max(MIN_PART, min(_FILE_SHARE * sizes.sum(), _LARGE_FILE))
        largest = [
            number for number in np.argsort(-sizes, kind="stable")[:_MAX_FILES] if least <= sizes[number] < sizes.sum()
        ]
        self.files = {int(number): _as_set(self._hashes[solves & (files == number)]) for number in largest}
        """The solution's files that are large enough to count on their own, if it has several."""

    def find(self, part: Fragments, common: Fragments) -> tuple[float, int]:
        """The similarity of `part` to the functions here that match it best, and how many fragments they share."""
        if not len(part) or not len(self._hashes):
            return 0, 0
        shared, size = self._tally(self._units, self._repeats_in_unit, part, common)
        # In a tie the solution goes first, or an unused function that repeats a piece of it would dilute it.
        ranks = np.argsort(np.lexsort((self._is_beside, -shared / np.maximum(size, 1))))[self._units]
        ranks = ranks[np.lexsort((ranks, self._hashes))]  # A fragment's first occurrences go to the best functions.
        shared, size = map(np.cumsum, self._tally(ranks, self._repeats, part, common))
        scores = _similarity(shared, len(part), np.maximum(size, 1))
        best = scores.argmax()
        return _for_size(float(scores[best]), min(len(part), int(size[best]))), int(shared[best])

    def _tally(
        self, groups: NDArray[np.int64], repeats: NDArray[np.int64], part: Fragments, common: Fragments
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each group, how many of its fragments are in `part`, and how many it has."""
        numbered = _numbered(self._hashes, repeats)
        counted = (repeats < MAX_REPEATS) & ~_among(numbered, common)
        found = counted & _among(numbered, part)
        return np.bincount(groups[found], minlength=self._unit_count), np.bincount(
            groups[counted], minlength=self._unit_count
        )


@lru_cache(maxsize=16)
def starter_of(fingerprints: tuple[Fingerprint, ...]) -> Starter:
    return Starter(fingerprints)


@lru_cache(maxsize=40)
def solution_of(fingerprint: Fingerprint, starters: tuple[Fingerprint, ...] = ()) -> Solution:
    """Solutions are made when they are needed, so that a family's state holds only fingerprints."""
    return Solution(fingerprint, starter_of(starters))


class Score(NamedTuple):
    similarity: float = 0
    shared_fragments: int = 0
    side: int = 0
    """Whose code was found in the other's: 0 for the first solution, 1 for the second."""
    file: int | None = None
    """The number of that side's file, if it was not the whole solution."""


def whole_score(a: Solution, b: Solution, common: Fragments = NOTHING) -> Score:
    """The better of looking for each solution in the other. One that is too small is not looked for."""
    parts = ((0, without(a.whole, common), b), (1, without(b.whole, common), a))
    scores = (Score(*other.find(part, common), side) for side, part, other in parts if not is_too_small(len(part)))
    return max(scores, key=lambda score: score[:2], default=Score())


def file_score(a: Solution, b: Solution, common: Fragments = NOTHING) -> Score:
    """The best of looking for a large file of one solution in the other. Only the likeliest files are tried."""
    scores = [Score()]
    for side, one, other in ((0, a, b), (1, b, a)):
        parts = {number: part for number, it in one.files.items() if len(part := without(it, common)) >= MIN_PART}
        missing = {number: len(without(part, other.everything)) / len(part) for number, part in parts.items()}
        for number in sorted(parts, key=missing.__getitem__)[:_FILES_TRIED]:
            scores.append(Score(*other.find(parts[number], common), side, number))
    return max(scores, key=lambda score: score[:2])


def best_score(a: Solution, b: Solution, common: Fragments = NOTHING) -> Score:
    return max(whole_score(a, b, common), file_score(a, b, common), key=lambda score: score[:2])


def without(fragments: Fragments, common: Fragments) -> Fragments:
    return fragments[~_among(fragments, common)]


def _similarity(shared: NDArray[np.int64], size: int, other_sizes: NDArray[np.int64]) -> NDArray[np.float64]:
    """The geometric mean of the two sides' shares or, if it is more, the share that is contained in the other side.

    Larger code contains more by chance, so that share is raised to the power of how much larger it is. All of the
    code, found among any amount of padding, is still 1. Code that is too small to prove anything is marked down.
    """
    mean_sizes = np.sqrt(size * other_sizes)
    scores = shared / mean_sizes
    if size >= MIN_PART:
        scores = np.maximum(scores, (shared / size) ** np.maximum(other_sizes / size, 1))
    marked_down = _TOO_SMALL_CEILING * shared / np.maximum(mean_sizes, MIN_FRAGMENTS / 2)
    return np.where(np.minimum(size, other_sizes) < MIN_FRAGMENTS, marked_down, scores)


def _for_size(similarity: float, size: int) -> float:
    """Marks down the similarity of small code: at half of FULL_SIZE, it may differ half as much and still be alike.

    Identical code stays at 1, and code that is no more similar than usual stays as it is.
    """
    if size >= FULL_SIZE or is_too_small(size):
        return similarity
    alike = 1 - (1 - _ALIKE) * size / FULL_SIZE
    return float(np.interp(similarity, (0, _USUAL, alike, 1), (0, _USUAL, _ALIKE, 1)))


def _repeats(ordered: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each of these sorted values, how many equal ones come before it."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _numbered(hashes: NDArray[np.int64], repeats: NDArray[np.int64]) -> NDArray[np.int64]:
    return (hashes + repeats * _GOLDEN_RATIO) & 0xFFFFFFFF


def _as_set(ordered: NDArray[np.int64]) -> Fragments:
    repeats = _repeats(ordered)
    return np.sort(_numbered(ordered, repeats)[repeats < MAX_REPEATS])


def _among(values: NDArray[np.int64], fragments: Fragments) -> NDArray[np.bool_]:
    if not len(fragments):
        return np.zeros(len(values), bool)
    found: NDArray[np.bool_] = fragments.take(np.searchsorted(fragments, values), mode="clip") == values
    return found
