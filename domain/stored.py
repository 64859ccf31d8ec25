"""Containers for state that is large, or grows. A worker keeps most of each on disk; elsewhere all is in memory.

They behave as a list and a dict do. Items go to disk only between two batches, so one that was fetched with `editing`
stays the list's own until its batch ends. Any other item may be a copy, and must not be changed.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from dataclasses import field
from functools import partial
from typing import Any, Protocol, TypeVar, overload

T = TypeVar("T")
K = TypeVar("K")
D = TypeVar("D")
# Of the blocks that were only read. One that is a single item holds packed columns, which are quick to read again.
_BLOCKS_KEPT, _SINGLE_BLOCKS_KEPT = 32, 2


class ListOnDisk(Protocol[T]):
    def read(self, number: int, replaces_another: bool) -> list[T]:
        """Reads one block. `replaces_another` says that another leaves memory to make room for it."""


class StoredList(Sequence[T]):
    """`kind` is the items' type, as msgspec reads it. They go to disk in blocks."""

    __slots__ = ("_read", "block", "disk", "edited", "kind", "recent", "start")
    # These exist once it has been saved. Most lists never are, and two empty dicts would double their size.
    disk: ListOnDisk[T]
    edited: dict[int, list[T]]  # blocks, by number
    _read: dict[int, list[T]]

    def __init__(self, kind: Any, block: int = 64) -> None:
        self.kind, self.block = kind, block
        self.start = 0  # the items before this place are on disk, in whole blocks
        self.recent: list[T] = []  # the rest

    def __len__(self) -> int:
        return self.start + len(self.recent)

    @overload
    def __getitem__(self, place: int) -> T: ...
    @overload
    def __getitem__(self, place: slice) -> list[T]: ...
    def __getitem__(self, place: int | slice) -> T | list[T]:
        if not self.start:
            return self.recent[place]
        if isinstance(place, slice):
            places = range(len(self))[place]
            return self.between(places.start, places.stop) if places.step == 1 else self.pick(places)
        if place < 0:
            place = range(len(self))[place]
        if place < self.start:
            return self._block(place // self.block)[place % self.block]
        return self.recent[place - self.start]

    def __iter__(self) -> Iterator[T]:
        for number in range(self.start // self.block):
            yield from self._block(number)
        yield from self.recent

    def append(self, item: T) -> None:
        self.recent.append(item)

    def extend(self, items: Iterable[T]) -> None:
        self.recent += items

    def insert(self, place: int, item: T) -> None:
        if place < self.start:
            later = self[place:]
            self.truncate(place)
            self.recent += later
        self.recent.insert(place - self.start, item)

    def last(self, count: int) -> list[T]:
        return self.recent[-count:] if 0 < count <= len(self.recent) else self[max(len(self) - count, 0) :]

    def between(self, first: int, end: int) -> list[T]:
        """The items from the first place up to the end. It is quicker than a slice."""
        if first >= (start := self.start):
            return self.recent[first - start : max(end - start, 0)]
        size, items = self.block, list[T]()
        for number in range(first // size, -(-min(end, start) // size)):
            items += self._block(number)[max(first - number * size, 0) : end - number * size]
        return items + self.recent[: max(end - start, 0)]

    def pick(self, places: Iterable[int]) -> list[T]:
        start, recent, size = self.start, self.recent, self.block
        if not start:
            return [recent[each] for each in places]
        return [recent[each - start] if each >= start else self._block(each // size)[each % size] for each in places]

    def parts(self, first: int = 0, end: int | None = None, size: int = 8192) -> Iterator[list[T]]:
        """The items between these places, so many at a time."""
        end = len(self) if end is None else end
        return (self.between(place, min(place + size, end)) for place in range(first, end, size))

    def place_for(self, item: Any) -> int:
        """In a sorted list, the first place whose item is not less than this."""
        recent: list[Any] = self.recent
        if not self.start or (recent and recent[0] < item):
            return self.start + bisect_left(recent, item)
        number = self.start // self.block - 1  # the last block on disk, which is the likeliest
        block: list[Any] = self._block(number)
        if block[0] >= item:
            number = bisect_left(range(number), item, key=lambda each: self._block(each)[-1])
            block = self._block(number)
        return number * self.block + bisect_left(block, item)

    def editing(self, place: int) -> T:
        """An item that may be changed in place."""
        if place >= self.start:
            return self.recent[place - self.start]
        number, within = divmod(place, self.block)
        if number not in self.edited:
            self.edited[number] = self._read.pop(number, []) or self.disk.read(number, replaces_another=False)
        return self.edited[number][within]

    def truncate(self, length: int) -> None:
        if length < self.start:
            last = length // self.block
            self.recent, self.start = list(self._block(last)), last * self.block
            self.edited = {number: block for number, block in self.edited.items() if number < last}
            self._read = {number: block for number, block in self._read.items() if number < last}
        del self.recent[length - self.start :]

    def saved(self, disk: ListOnDisk[T]) -> None:
        """Frees the memory of all but the last, partial block."""
        whole = len(self.recent) // self.block * self.block
        self.disk, self.start, self.recent = disk, self.start + whole, self.recent[whole:]
        self.edited, self._read = {}, {}

    def _block(self, number: int) -> list[T]:
        block = self.edited.get(number) or self._read.get(number)
        if block is None:
            if full := len(self._read) == (_BLOCKS_KEPT if self.block > 1 else _SINGLE_BLOCKS_KEPT):
                del self._read[next(iter(self._read))]
            block = self._read[number] = self.disk.read(number, replaces_another=full)
        return block


class DictOnDisk(Protocol):
    count: int

    def get(self, key: Any) -> Any: ...
    def items(self) -> Iterator[tuple[Any, Any]]: ...


class StoredDict(MutableMapping[K, T]):
    """A dict, in the order in which its keys were added. After changing a value, set it again. No value is None."""

    __slots__ = ("disk", "key_kind", "recent", "removed", "value_kind")
    removed: set[K]  # once it has been saved: the keys on disk that have been deleted since

    def __init__(self, key: Any, value: Any) -> None:
        self.key_kind, self.value_kind = key, value
        self.recent: dict[K, T] = {}  # what was set since it was last saved
        self.disk: DictOnDisk | None = None

    @property
    def kinds(self) -> tuple[Any, Any]:
        return self.key_kind, self.value_kind

    @overload
    def get(self, key: K, /) -> T | None: ...
    @overload
    def get(self, key: K, default: D, /) -> T | D: ...
    def get(self, key: K, default: Any = None, /) -> Any:
        if self.disk is None or key in self.recent or key in self.removed:
            return self.recent.get(key, default)
        return default if (value := self.disk.get(key)) is None else value

    def __bool__(self) -> bool:
        return bool(self.recent) or (self.disk is not None and self.disk.count > len(self.removed))

    def __len__(self) -> int:
        if self.disk is None:
            return len(self.recent)
        return self.disk.count - len(self.removed) + sum(not self._is_on_disk(key) for key in self.recent)

    def __iter__(self) -> Iterator[K]:
        return (key for key, _ in self.items())

    def __contains__(self, key: Any) -> bool:
        return key in self.recent or (self.disk is not None and self._is_on_disk(key))

    def __getitem__(self, key: K) -> T:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: K, value: T) -> None:
        self.recent[key] = value

    def __delitem__(self, key: K) -> None:
        was_recent = self.recent.pop(key, None) is not None
        if self._is_on_disk(key):
            self.removed.add(key)
        elif not was_recent:
            raise KeyError(key)

    def setdefault(self, key: K, default: T) -> T:
        if (value := self.get(key)) is None:
            value = self.recent[key] = default
        return value

    def items(self) -> Iterator[tuple[K, T]]:  # type: ignore[override]
        """Reads the disk in one pass."""
        unseen = dict(self.recent)
        for key, value in self.disk.items() if self.disk else ():
            if key not in self.removed:
                yield key, unseen.pop(key, value)
        yield from unseen.items()

    def values(self) -> Iterator[T]:  # type: ignore[override]
        return (value for _, value in self.items())

    def saved(self, disk: DictOnDisk) -> None:
        """Frees the memory of its items, which are all on this disk."""
        self.recent, self.removed, self.disk = {}, set(), disk

    def _is_on_disk(self, key: K) -> bool:
        return self.disk is not None and key not in self.removed and self.disk.get(key) is not None


def stored_list(kind: Any, block: int = 64) -> Any:
    """A field of a dataclass."""
    return field(default_factory=partial(StoredList, kind, block))


def stored_dict(key: Any, value: Any) -> Any:
    """A field of a dataclass."""
    return field(default_factory=partial(StoredDict, key, value))
