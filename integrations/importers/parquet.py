"""Reads Parquet in bounded memory. The format stores a repeated text once, so a file's sizes tell too little."""

from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from integrations.importers import limits
from integrations.importers.limits import TooLarge
from integrations.sourcecode.isolation import READER

DAMAGE = (pa.ArrowException, OSError, ValueError, OverflowError)
_PREFIXED = "DELTA_BYTE_ARRAY"  # each text borrows its start from the one before
_NO_DICTIONARY = {_PREFIXED, "DELTA_LENGTH_BYTE_ARRAY"}  # pyarrow cannot read these as one


class _Chunk(NamedTuple):
    """One column of one row group."""

    path: str
    size: int  # uncompressed
    values: int
    encodings: set[str]


def _chunks(metadata: Any) -> list[list[_Chunk]] | None:
    """Call it in a process that can be lost: pyarrow aborts if a column's entry in the footer contradicts itself."""
    try:
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        return [
            [_Chunk(it.path_in_schema, it.total_uncompressed_size, it.num_values, {*it.encodings}) for it in columns]
            for columns in (map(group.column, range(group.num_columns)) for group in groups)
        ]
    except DAMAGE:
        return None


class Parquet:
    """Texts are read as dictionaries, so that they can be measured while each distinct one is in memory once."""

    def __init__(self, file: Any, name: str) -> None:
        self._name, metadata = name, pq.read_metadata(file)
        if metadata.num_rows > limits.MAX_LINES:
            raise TooLarge(f"{name}: over the limit of {limits.MAX_LINES:,} rows; split the file")
        if (groups := READER.call(_chunks, metadata)) is None:
            raise ValueError("its footer cannot be read")
        self._groups = groups
        plain = {it.path for group in groups for it in group if _NO_DICTIONARY & it.encodings}
        self._lists = {each.path for each in metadata.schema if each.max_repetition_level}
        self._file = pq.ParquetFile(file, read_dictionary=[it.path for it in metadata.schema if it.path not in plain])
        self.schema = self._file.schema_arrow

    def batches(self, columns: list[str], rows: int, most_in_a_chunk: int, most: int) -> Iterator[Any]:
        """Up to so many rows at a time. The limits are on one row group's column as stored, and on all, unpacked."""
        for number, group in enumerate(self._groups):  # each has dictionaries of its own, so no batch spans two
            at_once = min([rows, *(self._safe_rows(it, most_in_a_chunk) for it in group if _is_among(it, columns))])
            for batch in self._file.iter_batches(at_once, [number], columns, use_threads=False):
                limits.check_record_size(size := sum(map(_unpacked_bytes, batch.columns)), self._name)
                if (most := most - size) < 0:
                    raise TooLarge(f"{self._name}: over the limit on its size once unpacked; split the file")
                yield batch

    def _safe_rows(self, chunk: _Chunk, most: int) -> int:
        """How many rows of one row group's column may be read at once. It refuses a column that is too large."""
        name, size = f"{self._name}: {chunk.path}", chunk.size
        if size > most:
            raise TooLarge(f"{name}: over the limit of {most:,} bytes in a row group")
        if chunk.values > limits.MAX_LINES:
            raise TooLarge(f"{name}: over the limit of {limits.MAX_LINES:,} values in a row group")
        if _PREFIXED not in chunk.encodings:
            return limits.MAX_LINES
        if chunk.path in self._lists and size * chunk.values > limits.MAX_BYTES:
            raise TooLarge(f"{name}: lists in {_PREFIXED} could unpack past the limit; save them in another encoding")
        return max(1, limits.MAX_RECORD_BYTES // max(1, size))


def _is_among(chunk: _Chunk, columns: Collection[str]) -> bool:
    return not {*accumulate(chunk.path.split("."), "{}.{}".format)}.isdisjoint(columns)


def _unpacked_bytes(values: Any) -> int:
    """The size of an array once every repeat is a copy."""
    if pa.types.is_dictionary(values.type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_unpacked_bytes, values.flatten()))
    return _unpacked_bytes(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)
