"""Reads Parquet in bounded memory. The format stores a repeated text once, so a file's sizes tell too little."""

from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from integrations.importers import limits
from integrations.importers.limits import TooLarge

DAMAGE = (pa.ArrowException, OSError, ValueError, OverflowError, RuntimeError)
_PREFIXED = "DELTA_BYTE_ARRAY"  # each text borrows its start from the one before
_NO_DICTIONARY = {_PREFIXED, "DELTA_LENGTH_BYTE_ARRAY"}  # pyarrow cannot read these as one


class Parquet:
    """Texts are read as dictionaries, so that they can be measured while each distinct one is in memory once."""

    def __init__(self, file: Any, name: str) -> None:
        self._name, metadata = name, pq.read_metadata(file)
        if metadata.num_rows > limits.MAX_LINES:
            raise TooLarge(f"{name}: over the limit of {limits.MAX_LINES:,} rows; split the file")
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        self._groups = [[group.column(at) for at in range(group.num_columns)] for group in groups]
        plain = {it.path_in_schema for group in self._groups for it in group if _NO_DICTIONARY & {*it.encodings}}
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

    def _safe_rows(self, chunk: Any, most: int) -> int:
        """How many rows of one row group's column may be read at once. It refuses a column that is too large."""
        name, size = f"{self._name}: {chunk.path_in_schema}", chunk.total_uncompressed_size
        if size > most:
            raise TooLarge(f"{name}: over the limit of {most:,} bytes in a row group")
        if chunk.num_values > limits.MAX_LINES:
            raise TooLarge(f"{name}: over the limit of {limits.MAX_LINES:,} values in a row group")
        if _PREFIXED not in chunk.encodings:
            return limits.MAX_LINES
        if chunk.path_in_schema in self._lists and size * chunk.num_values > limits.MAX_BYTES:
            raise TooLarge(f"{name}: lists in {_PREFIXED} could unpack past the limit; save them in another encoding")
        return max(1, limits.MAX_RECORD_BYTES // max(1, int(size)))


def _is_among(chunk: Any, columns: Collection[str]) -> bool:
    return not {*accumulate(chunk.path_in_schema.split("."), "{}.{}".format)}.isdisjoint(columns)


def _unpacked_bytes(values: Any) -> int:
    """The size of an array once every repeat is a copy."""
    if pa.types.is_dictionary(values.type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_unpacked_bytes, values.flatten()))
    return _unpacked_bytes(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)
