"""A store's SQLite file: a table of subjects, one of their lists' blocks, and one of their dicts' items.

Damage raises `Damaged` and never gives a wrong answer. Every row has a checksum, and subjects and blocks are read only
if they must exist. A damaged key would look like an absent one, so a dict's rows are counted before its first use.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from zlib import crc32

import zstandard
from msgspec import msgpack

# A power cut may lose the latest saves, but never half of one.
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 16000000; PRAGMA wal_autocheckpoint = 0;
    CREATE TABLE IF NOT EXISTS subjects (key TEXT PRIMARY KEY, state BLOB, checksum INTEGER);
    CREATE TABLE IF NOT EXISTS blocks (
        list INTEGER, number INTEGER, items BLOB, checksum INTEGER, PRIMARY KEY (list, number)
    );
    CREATE TABLE IF NOT EXISTS items (
        dict INTEGER, key BLOB, place INTEGER, value BLOB, checksum INTEGER, PRIMARY KEY (dict, key)
    ) WITHOUT ROWID
"""
OBJECT_GROWTH = 7  # bytes that an object takes, for each byte that it is written in
_ROWS_AT_ONCE = 500
_HASHES = 1 << 23  # with a million keys, one new key in nine is looked for in vain
encode = msgpack.Encoder().encode
_compress = zstandard.ZstdCompressor(level=1).compress
_decompress = zstandard.ZstdDecompressor().decompress


class Damaged(Exception):
    """The store cannot be trusted, and must be made again from the journal."""


class Tables:
    def __init__(self, path: Path | None) -> None:
        """With no path the tables are kept in memory."""
        self.bytes_read = 0  # about how much memory the blocks take that were read
        self.counted: set[int] = set()  # the dicts whose rows are known to be sound
        # A bit for each hash of their keys. Most keys that are looked for are new, and this spares them a query.
        self.hashes = bytearray(_HASHES // 8)
        self.db = sqlite3.connect(path or ":memory:", isolation_level=None, check_same_thread=False)
        self._cursor = self.db.cursor()
        try:
            self.db.executescript(_SCHEMA)
        except sqlite3.Error:
            self.db.close()
            raise

    @property
    def is_empty(self) -> bool:
        return self.first("SELECT 1 FROM subjects UNION ALL SELECT 1 FROM blocks LIMIT 1", ()) is None

    def read_subject(self, key: str) -> bytes:
        return _unpacked(self.first("SELECT state, checksum FROM subjects WHERE key = ?", (key,)), key)

    def write_subject(self, key: str, state: bytes) -> None:
        self.db.execute("REPLACE INTO subjects VALUES (?, ?, ?)", (key, *_packed(state, key)))

    def delete(self, collection: int) -> None:
        """Deletes the rows of one list or dict."""
        self.db.execute("DELETE FROM blocks WHERE list = ?", (collection,))
        self.db.execute("DELETE FROM items WHERE dict = ?", (collection,))

    def commit(self) -> None:
        self.db.commit()

    def flush(self) -> None:
        """Moves what was committed from SQLite's log into its file. It waits for the disk, so give it a thread."""
        self.db.execute("PRAGMA wal_checkpoint")

    def first(self, query: str, values: tuple[object, ...]) -> Any:
        try:
            return self._cursor.execute(query, values).fetchone()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise Damaged(str(error)) from error

    def rows(self, query: str, values: tuple[object, ...]) -> Iterator[Any]:
        try:
            yield from self.db.execute(query, values)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise Damaged(str(error)) from error


def _blob(value: object) -> bytearray:
    """For `bytes`, sqlite3 would first look for an adapter, which is a quarter of the cost of a row."""
    return bytearray(encode(value))


def _packed(value: bytes, name: object) -> tuple[bytes, int]:
    """Compresses a value. Its checksum also covers the name of its row."""
    packed = _compress(value)
    return packed, crc32(packed, crc32(encode(name)))


def _unpacked(row: Any, name: object) -> bytes:
    if row is None or type(row[0]) is not bytes or row[1] != crc32(row[0], crc32(encode(name))):
        raise Damaged(f"the row {name!r} is missing, or fails its checksum")
    return _decompress(row[0])


def decode(kind: Any, packed: bytes) -> Any:
    return _decoder(kind).decode(packed)


@cache
def _decoder(kind: Any) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(kind)


@dataclass(slots=True)
class ListOnDisk:
    tables: Tables
    collection: int
    kind: Any

    def read(self, number: int, replaces_another: bool) -> list[Any]:
        name = self.collection, number
        row = self.tables.first("SELECT items, checksum FROM blocks WHERE list = ? AND number = ?", name)
        packed = _unpacked(row, name)
        if not replaces_another:
            self.tables.bytes_read += len(packed) * (1 if self.kind in (bytes, bytearray) else OBJECT_GROWTH)
        items: list[Any] = decode(list[self.kind], packed)  # type: ignore[name-defined]
        return items

    def write(self, blocks: Iterable[tuple[int, list[Any]]]) -> None:
        """Writes these numbered blocks."""
        for number, items in blocks:
            name = self.collection, number
            self.tables.db.execute("REPLACE INTO blocks VALUES (?, ?, ?, ?)", (*name, *_packed(encode(items), name)))


@dataclass(slots=True)
class DictOnDisk:
    tables: Tables
    collection: int
    kinds: tuple[Any, Any]
    count: int = 0
    next_place: int = 0  # places keep the order in which keys were added

    def get(self, key: Any) -> Any:
        if self.collection not in self.tables.counted:
            self._check_count(self._note(key for key, _ in self._rows("")))
        bit = crc32(packed := encode(key), self.collection) % _HASHES
        if not self.tables.hashes[bit >> 3] >> (bit & 7) & 1:
            return None
        row = self.tables.first(
            "SELECT value, checksum FROM items WHERE dict = ? AND key = ?", (self.collection, bytearray(packed))
        )
        if row is None:
            return None
        self._check_row(packed, *row)
        return decode(self.kinds[1], row[0])

    def items(self) -> Iterator[tuple[Any, Any]]:
        (keys, values), count = map(_decoder, self.kinds), 0
        for key, value in self._rows("ORDER BY place"):
            count += self._note((key,))
            yield keys.decode(key), values.decode(value)
        self._check_count(count)

    def write(self, removed: Iterable[Any], changed: Mapping[Any, Any]) -> None:
        """Deletes and sets keys. It counts them, so call it on a copy."""
        write, number, news = self.tables.db.executemany, self.collection, enumerate(changed.items(), self.next_place)
        if not self.next_place:
            self.tables.counted.add(number)
        self.next_place += len(changed)
        gone = ((number, encode(key)) for key in removed)
        self.count -= write("DELETE FROM items WHERE dict = ? AND key = ?", gone).rowcount
        while rows := [
            (number, packed_key := _blob(key), place, packed := _blob(value), crc32(packed, crc32(packed_key, number)))
            for place, (key, value) in islice(news, _ROWS_AT_ONCE)
        ]:
            self._note(row[1] for row in rows)
            self.count += (added := write("INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?)", rows).rowcount)
            if added < len(rows):
                write("UPDATE items SET value = ?4, checksum = ?5 WHERE dict = ?1 AND key = ?2 AND place < ?3", rows)

    def _note(self, keys: Iterable[bytes | bytearray]) -> int:
        """Sets these keys' bits, and counts them."""
        hashes, count = self.tables.hashes, 0
        for key in keys:
            bit, count = crc32(key, self.collection) % _HASHES, count + 1
            hashes[bit >> 3] |= 1 << (bit & 7)
        return count

    def _rows(self, order: str) -> Iterator[tuple[bytes, bytes]]:
        query = f"SELECT key, value, checksum FROM items WHERE dict = ? {order}"
        for key, value, checksum in self.tables.rows(query, (self.collection,)):
            self._check_row(key, value, checksum)
            yield key, value

    def _check_row(self, key: object, value: object, checksum: int) -> None:
        if type(key) is not bytes or type(value) is not bytes or checksum != crc32(key + value, self.collection):
            raise Damaged(f"an item of dict {self.collection} fails its checksum")

    def _check_count(self, count: int) -> None:
        if count != self.count:
            raise Damaged(f"dict {self.collection} has {count} items, and should have {self.count}")
        self.tables.counted.add(self.collection)
