"""Gives CSV, rows of JSON and Parquet one shape: a header, and rows of text that are read as they are asked for."""

import csv
import io
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, starmap
from operator import itemgetter
from typing import Any

from domain.cloudevents import MAX_EVENT_BYTES
from domain.errors import UserError
from integrations.importers import limits
from integrations.importers.documents import check_record
from integrations.importers.fields import plain
from integrations.importers.limits import Damaged, TooLarge
from integrations.importers.source import Source, UnknownFormat

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_DEEPEST = 4  # levels of nested objects whose keys are offered as dotted columns
_AT_ONCE = 2000  # rows

csv.field_size_limit(MAX_EVENT_BYTES)

Row = tuple[object, Sequence[str]]  # its place, mostly the line on which it starts, and its cells
Records = Callable[[], Iterable[tuple[int, object]]]  # numbered JSON values, from the first; an Exception for a bad one


@dataclass(slots=True)
class Sheet:
    name: str
    format: str
    header: list[str]
    rows: Callable[[Collection[int]], Iterator[Row]]  # from the first; only the given columns need be filled
    decimal_point: bool = True  # unless the numbers show otherwise
    faults: dict[object, str] = field(default_factory=dict)  # by place: rows that could not be cut, and come empty


def csv_sheet(source: Source, known: Collection[str]) -> Sheet:
    """The header is the early line that names most of the `known` columns, so titles above it do no harm."""

    def blocks() -> Iterator[list[str]]:
        texts = (each.decode("utf-8", "surrogateescape") for each in source.blocks(limits.MAX_ROW_BYTES))
        return (io.StringIO(each, newline="").readlines() for each in texts)

    early = islice(chain.from_iterable(blocks()), _HEADER_WITHIN)
    start, delimiter, header = _find_header(source.name, early, known)
    width = len(header)
    _check_width(width, source.name)

    def rows(_: Collection[int]) -> Iterator[Row]:
        return chain.from_iterable(starmap(tidied, _csv_records(source.name, blocks(), start + 1, delimiter)))

    def tidied(numbers: Sequence[int], records: list[Any]) -> Iterable[Row]:
        regular = set(map(len, records)) == {width} and set(map(type, records)) == {list} and header not in records
        if regular and all(map(str.strip, map(itemgetter(0), records))):
            return zip(numbers, records, strict=True)
        return one_by_one(zip(numbers, records, strict=True))

    def one_by_one(records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
        for number, cells in records:
            if isinstance(cells, str):
                sheet.faults[number], cells = cells, [""] * width
            elif cells == header or not "".join(cells).strip():
                continue
            elif len(cells) != width:
                if len(cells) == 1 and cells[0].startswith("#"):
                    continue
                _check_width(len(cells), f"{source.name}:{number}")
                if "".join(cells[width:]).strip():
                    sheet.faults[number], cells = f"the row has {len(cells)} cells and the header has {width}", []
                cells = (cells + [""] * width)[:width]
            yield number, cells

    sheet = Sheet(source.name, "CSV", [each.strip() for each in header], rows, decimal_point=delimiter == ",")
    return sheet


def _find_header(name: str, lines: Iterable[str], known: Collection[str]) -> tuple[int, str, list[str]]:
    candidates = (
        (at, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for at, line in enumerate(lines)
        for delimiter in _DELIMITERS
        if delimiter in line and len(line) < MAX_EVENT_BYTES
    )

    def likeness(cells: list[str]) -> tuple[int, bool, int]:
        names = set(map(plain, set(cells)))
        empty_corner = not cells[0] and len(set(cells)) == len(cells) > 2  # as a matrix has
        return sum(each in known for each in names), empty_corner, sum(each[:1].isalpha() for each in names)

    if header := max(candidates, key=lambda candidate: likeness(candidate[2]), default=None):
        return header
    raise UnknownFormat(f"{name}: neither JSON nor CSV: no header in the first {_HEADER_WITHIN} lines.")


def _check_width(cells: int, place: str) -> None:
    if cells > limits.MAX_COLUMNS:
        raise TooLarge(f"{place}: over the limit of {limits.MAX_COLUMNS:,} columns")


def _csv_records(
    name: str, blocks: Iterator[list[str]], skipped: int, delimiter: str
) -> Iterator[tuple[Sequence[int], list[Any]]]:
    """For each block: the lines on which rows start, and each row's cells or why it has none.

    The first `skipped` lines are passed over. A stray quote must not swallow the rows below, so they are read again.
    """
    lines: list[str] = []
    first, done = 1, skipped  # the number of the first of `lines`, and how many of them have been dealt with
    for block in chain(blocks, [[]]):
        dropped = min(done, len(lines))
        lines, first, done = lines[dropped:], first + dropped, done - dropped
        if sum(map(len, lines)) > limits.MAX_ROW_BYTES:
            raise TooLarge(f"{name}:{first}: a row is over the limit of {limits.MAX_ROW_BYTES:,} bytes")
        lines += block
        if done < len(lines) and max(map(len, lines)) < MAX_EVENT_BYTES and '"' not in "".join(lines):
            plain_rows = csv.reader(lines[done:], delimiter=delimiter, skipinitialspace=True)  # one to a line
            yield range(first + done, first + len(lines)), list(plain_rows)
            done = len(lines)
            continue
        numbers, records = [], list[Any]()
        while done < len(lines):
            start = done
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    numbers.append(first + done)
                    records.append(cells)
                    done = start + reader.line_num
            except csv.Error as error:
                if block and "end of data" in str(error):
                    break  # the row goes on in the next block
                too_long = f"a cell has over {MAX_EVENT_BYTES:,} characters, or its quote is never closed"
                numbers.append(first + done)
                records.append(too_long if "limit" in str(error) else f"a quote is out of place ({error})")
                done += 1
        yield numbers, records


def json_sheet(name: str, format: str, records: Records) -> Sheet:
    """Goes through the rows once for the header, since any row may bring a key of its own, such as `error`."""
    found: dict[tuple[str, ...], None] = {}
    for _, record in records():
        _find_keys(record, (), found)
        if len(found) > limits.MAX_COLUMNS:
            raise UnknownFormat(f"{name}: over the limit of {limits.MAX_COLUMNS:,} different keys.")
    if not found:
        raise UnknownFormat(f"{name}: no row is a JSON object with keys.")
    paths = list(found)

    def rows(wanted: Collection[int]) -> Iterator[Row]:
        for number, record in records():
            cells = [""] * len(paths)
            if not isinstance(record, dict):
                sheet.faults[number] = str(record) if isinstance(record, Exception) else "the row is not a JSON object"
            for at in wanted:
                value = record
                for key in paths[at]:
                    value = value.get(key) if isinstance(value, dict) else None
                cells[at] = _as_text(value)
            yield number, cells

    sheet = Sheet(name, format, [".".join(each).encode(errors="replace").decode() for each in paths], rows)
    return sheet


def json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    """Each line's number and value, or the error that stands in for it."""
    for number, line in enumerate(source.lines(), 1):
        if not line.isspace():
            check_record(line, f"{source.name}:{number}")
            try:
                yield number, json.loads(line.decode("utf-8", "surrogateescape"))
            except ValueError as error:
                yield number, ValueError(f"not valid JSON: {getattr(error, 'msg', error)}")
            except RecursionError:
                yield number, ValueError("the JSON is nested too deeply to read")


def _find_keys(value: object, path: tuple[str, ...], found: dict[tuple[str, ...], None]) -> None:
    if isinstance(value, dict) and len(path) < _DEEPEST:
        for key, inner in value.items():
            found[(*path, key)] = None
            if type(inner) is dict:
                _find_keys(inner, (*path, key), found)


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value) if isinstance(value, int | float) else json.dumps(value, default=str, ensure_ascii=False)


def parquet_sheet(source: Source) -> Sheet:
    """A row's place is its number. Columns that nobody asks for, such as whole transcripts, are never unpacked."""
    import pyarrow as pa

    from integrations.importers.parquet import DAMAGE, Parquet

    def columns(table: Any) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for _ in range(_DEEPEST):
            found |= zip(table.column_names, table.columns, strict=True)
            table = table.flatten()
        return found

    def texts(column: Any) -> list[str]:
        if pa.types.is_dictionary(column.type):  # each distinct text is unpacked once, however often it stands
            column = column.combine_chunks()
            distinct = texts(column.dictionary)
            return ["" if each is None else distinct[each] for each in column.indices.to_pylist()]
        if pa.types.is_nested(column.type):
            return list(map(_as_text, column.to_pylist()))
        if pa.types.is_duration(column.type):
            return [str(each.total_seconds()) if each is not None else "" for each in column.to_pylist()]
        missing = "nan" if pa.types.is_floating(column.type) else None
        return ["" if each in (None, missing) else each for each in column.cast(pa.string()).to_pylist()]

    def rows(wanted: Collection[int]) -> Iterator[Row]:
        number = 1
        try:
            for batch in file.batches(
                [header[at] for at in wanted], _AT_ONCE, limits.MAX_RECORD_BYTES, limits.MAX_BYTES
            ):
                named, empty = columns(pa.Table.from_batches([batch])), [""] * batch.num_rows
                cells = [texts(named[name]) if at in wanted else empty for at, name in enumerate(header)]
                yield from enumerate(zip(*cells, strict=True), number)
                number += batch.num_rows
        except (*DAMAGE, KeyError) as error:
            raise UserError(f"{source.name}: the Parquet file cannot be read from row {number} on ({error})") from None

    try:
        file = Parquet(source.file, source.name)
        header = list(columns(file.schema.empty_table()))
    except DAMAGE as error:
        raise Damaged(f"{source.name}: the Parquet file is damaged or cut short ({error})") from None
    return Sheet(source.name, "Parquet", header, rows)
