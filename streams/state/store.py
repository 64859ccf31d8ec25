"""One partition's state on disk: a shard as it was at one checkpoint of its journal.

Each subject is a row, read when a message comes for it. The lists and dicts in it that grow with history have rows of
their own, read only as far as they are needed.
"""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from domain.messages import EVERYONE
from streams.engine import Shard, Summary
from streams.state.encoding import Writer, read
from streams.state.tables import OBJECT_GROWTH, Damaged, Tables

# Raise it when the shape or the meaning of the state changes. tests/state/test_version.py says when that is.
VERSION = 12


class Mark(NamedTuple):
    """A checkpoint in the journal."""

    offset: int
    digest: bytes  # of its record, which tells this journal from another that grew to the same offset


@dataclass
class Contents:
    mark: Mark | None = None
    summary: Summary = field(default_factory=Summary)
    subjects: set[str] = field(default_factory=set)
    last_collection: int = 0


class Loaded(NamedTuple):
    subject: Any
    collections: set[int]  # those that it had when it was last saved
    size: int


class Store(Mapping[str, Any]):
    """A mapping of the saved subjects. The shard takes them from it, and they count as changed from then on."""

    def __init__(self, tables: Tables, shard: Shard[Any]) -> None:
        """Makes a new shard the one that was saved, if any was."""
        self.tables, self._shard = tables, shard
        self._loaded: dict[str, Loaded] = {}
        self._loaded_bytes = tables.bytes_read = 0
        self._contents = Contents()
        self._kind = type(shard.processor.new(""))
        if not tables.is_empty:
            if (version := tables.first("PRAGMA user_version", ())[0]) != VERSION:
                raise Damaged(f"it is of version {version}, and this Gauntlet's is {VERSION}")
            self._contents = read(tables, EVERYONE, Contents)[0]
            shard.restore(self._contents.summary)
        shard.stored = self

    @property
    def mark(self) -> Mark | None:
        return self._contents.mark

    @property
    def cached_bytes(self) -> int:
        """About how much memory a save could free, apart from what is new."""
        return OBJECT_GROWTH * self._loaded_bytes + self.tables.bytes_read

    def __len__(self) -> int:
        return len(self._contents.subjects)

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.subjects)

    def __getitem__(self, key: str) -> Any:
        if key not in self._loaded:
            if key not in self._contents.subjects:
                raise KeyError(key)
            self._keep(key, Loaded(*read(self.tables, key, self._kind)))
        return self._loaded[key].subject

    def saving(self, mark: Mark) -> Generator[None, None, None]:
        """Saves all that has changed, a subject at each step. If that fails, disk and memory stay as they were."""
        tables, shard, loaded = self.tables, self._shard, dict[str, Loaded]()
        writer = Writer(tables, self._contents.last_collection)
        tables.db.execute("BEGIN")
        try:
            for key, subject in shard.subjects.items():
                loaded[key] = Loaded(subject, *writer.write(key, subject))
                for dropped in self._loaded[key].collections - loaded[key].collections if key in self._loaded else ():
                    tables.delete(dropped)
                yield
            contents = Contents(mark, shard.summary(), {*self, *shard.subjects}, writer.last_collection)
            writer.write(EVERYONE, contents)
            tables.db.execute(f"PRAGMA user_version = {VERSION}")
            tables.commit()
        finally:
            tables.db.rollback()
        writer.committed()
        self._contents, shard.subjects, tables.bytes_read = contents, {}, 0
        for key, each in loaded.items():
            self._keep(key, each)

    def free(self, room: int) -> None:
        """Drops saved subjects from memory, the longest unused first, until the cache takes no more than this."""
        for key in [key for key in self._loaded if key not in self._shard.subjects]:
            if self.cached_bytes <= room:
                return
            self._loaded_bytes -= self._loaded.pop(key).size

    def _keep(self, key: str, loaded: Loaded) -> None:
        earlier = self._loaded.pop(key, None)
        self._loaded[key] = loaded
        self._loaded_bytes += loaded.size - (earlier.size if earlier else 0)
