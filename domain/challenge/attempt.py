"""A challenge's attempts: a record of each for corrections, and append-only columns for judging them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from math import isnan, nan
from struct import Struct as Layout
from zlib import crc32

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import astuple

from domain.events import AttemptScored
from domain.quality.columns import ABANDONED, ERRORED, IDLE, JUDGES, REFERENCE, SCORED, USABLE, Columns, index_of
from domain.quality.statistics import Array
from domain.stored import StoredDict, StoredList, stored_dict
from domain.views import Standing
from domain.vocabulary import Control, Phase

BLOCK = 128  # rows that are stored together
_ROW, _CELL, _TWO_CELLS = Layout(f"{Columns.WIDTH}d"), Layout("d"), Layout("2d")
_NO_COMPONENTS = (nan,) * len(JUDGES)
_ENDINGS = {None: SCORED, "reference": REFERENCE, "idle": IDLE}
_STATUS, _ENDING, _VERSION, _PRIOR = map(index_of, ("status", "ending", "version", "prior"))
_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(AttemptScored).decode
_MOST_LABELS = 500  # model families and sets of exploits. Producers name them freely, so further ones share a label.


class Attempt(Struct, array_like=True, gc=False):
    attempt_id: str
    agent_id: str
    version: int
    time: datetime  # of its end; of its start while it is open
    phase: Phase = "open"
    standing: Standing | None = None
    exploited: bool = False  # its result names exploits
    organization: str | None = None
    run_id: str | None = None
    control: Control | None = None
    time_used_s: float | None = None
    began: datetime | None = None
    version_named: bool = False
    order: int = 0  # when it ended, in the order in which its challenge accepted things, from 1
    replaced: bool = False  # it ended again, as when a result follows an abandonment, and has a later place
    number: int = 0  # its order when it first ended, by which the platform knows it


def scored_attempt(result: AttemptScored, version: int, time: datetime) -> Attempt:
    return Attempt(
        result.attempt_id,
        result.agent_id,
        version,
        time,
        "scored",
        None,
        bool(result.exploits),
        result.organization,
        result.run_id,
        result.control,
        result.time_used_s,
        None,
        bool(result.challenge_version),
    )


@lru_cache(4096)
def code_of(name: str | None) -> int:
    """A number that stands for a name in a column, or 0 for none."""
    return crc32(name.encode()) + 1 if name else 0


@dataclass(slots=True)
class Attempts:
    """Each ended attempt has one place in `ended`, in `results` and in the columns.

    An attempt that is found by its id, or through `between`, may be changed.
    """

    open: dict[str, Attempt] = field(default_factory=dict)
    ended: StoredList[Attempt] = field(default_factory=lambda: StoredList(Attempt, 32))
    # Each result in full and as it first came. Only a repeat or a correction reads one, so they are kept packed.
    results: StoredList[bytes] = field(default_factory=lambda: StoredList(bytes, 32))
    orders: StoredDict[str, int] = stored_dict(str, int)
    count: int = 0  # of the ended ones
    blocks: StoredList[bytearray] = field(default_factory=lambda: StoredList(bytearray, 1))  # the full ones
    last_block: bytearray = field(default_factory=bytearray)
    latest_times: list[float] = field(default_factory=list)  # for each full block, of all the rows up to its end
    labels: dict[tuple[str, ...], int] = field(default_factory=lambda: {(): 0, ("other",): 1})
    usable_results: dict[int, int] = field(default_factory=dict)  # how many each version has,
    rated_results: dict[int, int] = field(default_factory=dict)  # and how many of those have a prior rating

    def __len__(self) -> int:
        """One that was replaced counts twice."""
        return len(self.open) + self.count

    def __iter__(self) -> Iterator[Attempt]:
        """All of them, which then stay in memory until the next save."""
        yield from self.between(0, self.count)
        yield from self.open.values()

    def __contains__(self, attempt_id: object) -> bool:
        return attempt_id in self.open or attempt_id in self.orders

    def __getitem__(self, attempt_id: str) -> Attempt:
        if (attempt := self.get(attempt_id)) is None:
            raise KeyError(attempt_id)
        return attempt

    def get(self, attempt_id: str) -> Attempt | None:
        order = self.orders.get(attempt_id)
        return self.ended.editing(order - 1) if order else self.open.get(attempt_id)

    def at(self, order: int, attempt_id: str) -> Attempt:
        """Spares looking an attempt up, if it has this order. It may not, where only part of a journal is folded."""
        found = self.ended.editing(order - 1) if 0 < order <= self.count else None
        return found if found and found.attempt_id == attempt_id and not found.replaced else self[attempt_id]

    def between(self, first: int, end: int) -> Iterator[Attempt]:
        """The ended ones at these places."""
        return (each for each in map(self.ended.editing, range(first, end)) if not each.replaced)

    def first_result(self, attempt: Attempt) -> AttemptScored:
        return _unpack(self.results[attempt.order - 1])

    def of(self, columns: Columns) -> list[Attempt]:
        """The records of the attempts in these columns, to be read."""
        return self.ended.pick((columns.order - 1).astype(int).tolist())

    def first_place_since(self, time: datetime) -> int:
        """A place before which no attempt ended at this time or later."""
        return BLOCK * bisect_left(self.latest_times, time.timestamp())

    def reach(self, time: datetime) -> bool:
        """Whether any attempt ended at this time or later."""
        times = self._columns(self.last_block).time
        return max([*self.latest_times[-1:], *times.tolist()], default=-1) >= time.timestamp()

    def add(self, attempt: Attempt, result: AttemptScored | None, status: int, agent: int, earlier: int) -> None:
        """Puts an attempt that has ended last in the order. `agent` and `earlier` are its columns of those names."""
        attempt.order = self.count = self.orders[attempt.attempt_id] = order = self.count + 1
        attempt.number = attempt.number or order
        self.ended.append(attempt)
        self.results.append(_pack(result))
        used, version, standing = attempt.time_used_s, attempt.version, attempt.standing
        if result is None or standing is None:
            ending, details = ABANDONED if attempt.phase == "abandoned" else ERRORED, _NO_RESULT
        else:
            ending, rating, iterations = _ENDINGS[attempt.control], result.agent_rating, result.iterations
            if ending == SCORED and status == USABLE:
                self.usable_results[version] = self.usable_results.get(version, 0) + 1
                self.rated_results[version] = self.rated_results.get(version, 0) + (rating is not None)
            details = (
                standing.score,
                nan if rating is None else rating,
                nan,
                standing.difficulty,
                result.assignment == "matched",
                code_of(result.agent_version),
                self.label((result.model_family,)) if result.model_family else 0,
                self.label(tuple(dict.fromkeys(result.exploits))) if result.exploits else 0,
                nan if iterations is None else iterations,
                *component_scores(result),
            )
        self.last_block += _ROW.pack(
            *(order, status, ending, version, attempt.time.timestamp(), agent, earlier),
            *(code_of(attempt.organization), code_of(attempt.run_id), nan if used is None else used),
            *details,
        )
        if order % BLOCK == 0:
            latest = float(self._columns(self.last_block).time.max())
            self.latest_times.append(max([latest, *self.latest_times[-1:]]))
            self.blocks.append(self.last_block)
            self.last_block = bytearray()

    def label(self, names: tuple[str, ...]) -> int:
        return self.labels.get(names) or (
            self.labels.setdefault(names, len(self.labels)) if len(self.labels) < _MOST_LABELS else 1
        )

    def put(self, order: int, column: int, *values: float) -> None:
        """Corrects some neighbouring cells of one attempt's row."""
        number, within = divmod(order - 1, BLOCK)
        block = self.last_block if number == self.count // BLOCK else self.blocks.editing(number)
        at = within * _ROW.size
        if column in (_STATUS, _VERSION):
            self._count(_ROW.unpack_from(block, at), -1)
        for offset, value in enumerate(values, column):
            _CELL.pack_into(block, at + offset * _CELL.size, value)
        if column in (_STATUS, _VERSION):
            self._count(_ROW.unpack_from(block, at), 1)

    def put_prior(self, order: int, rating: float, form: float) -> None:
        number, within = divmod(order - 1, BLOCK)
        block = self.last_block if number == self.count // BLOCK else self.blocks.editing(number)
        row = _ROW.unpack_from(block, at := within * _ROW.size)
        if row[_STATUS] == USABLE and row[_ENDING] == SCORED and isnan(row[_PRIOR]):
            self.rated_results[int(row[_VERSION])] += 1
        _TWO_CELLS.pack_into(block, at + _PRIOR * _CELL.size, rating, form)

    def rows(self, numbers: Iterable[int]) -> Array:
        """The rows of these blocks, one after another."""
        full = self.count // BLOCK
        joined = b"".join([self.last_block if number == full else self.blocks[number] for number in numbers])
        return np.frombuffer(joined).reshape(-1, Columns.WIDTH)

    def latest(self, count: int) -> Columns:
        """The columns of the latest attempts, whatever their status."""
        return Columns(self.rows(range(max(0, self.count - count) // BLOCK, self.count // BLOCK + 1))[-count:].T)

    def _columns(self, block: bytearray) -> Columns:
        return Columns(np.frombuffer(bytes(block)).reshape(-1, Columns.WIDTH).T)

    def _count(self, row: tuple[float, ...], step: int) -> None:
        if (row[_STATUS], row[_ENDING]) == (USABLE, SCORED):
            version = int(row[_VERSION])
            self.usable_results[version] = self.usable_results.get(version, 0) + step
            self.rated_results[version] = self.rated_results.get(version, 0) + step * (not isnan(row[_PRIOR]))


_NO_RESULT: tuple[float, ...] = (0, nan, nan, nan, 0, 0, 0, 0, nan, *_NO_COMPONENTS)


def component_scores(result: AttemptScored) -> tuple[float, ...]:
    if result.components is None:
        return _NO_COMPONENTS
    scores = astuple(result.components)
    return tuple([nan if each is None else each for each in scores]) if None in scores else scores
