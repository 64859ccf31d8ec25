"""Reads the results of an Inspect Scout scan as findings on the attempts of the logs that it scanned.

A scan is a folder with one Parquet file for each scanner, and a row for each result. A row's `transcript_id` is the
sample's uuid, which is the attempt's id.
"""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from domain.cloudevents import Event
from domain.errors import UserError
from domain.events import UNREAD, AttemptData, Quote, TranscriptRecorded
from integrations.importers import limits
from integrations.importers.batch import Batch, Line
from integrations.scanners.findings import event_of, finding, with_findings

_CONDITION = re.compile(r"\s*([^<>=]+?)\s*(>=|<=|>|<|==?)\s*(.+?)\s*")
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_ROWS_AT_ONCE = 16  # since a row holds its whole transcript


class _Reference(Struct):
    id: str


class _Result(Struct):
    value: Any = None
    answer: str | None = None
    label: str | None = None
    explanation: str | None = None
    references: list[_Reference] = []


class _Row(Struct):
    transcript_id: str
    scanner_key: str
    value: Any
    value_type: str | None
    answer: str | None = None
    label: str | None = None
    explanation: str | None = None
    message_references: str | None = None
    scan_error: str | None = None
    input: str | None = None

    def results(self) -> list[_Result]:
        """Scout stores each value as text, and a scanner's several results as one JSON list."""
        value = self.value
        if isinstance(value, str) and self.value_type != "string":
            value = float(value) if self.value_type == "number" else msgspec.json.decode(_as_json(value))
        if self.value_type == "resultset":
            return msgspec.convert(value, list[_Result])
        references = msgspec.json.decode(self.message_references or "[]", type=list[_Reference])
        return [_Result(value, self.answer, self.label, self.explanation, references)]


class _ToolCall(Struct):
    arguments: dict[str, Any] = {}


class _Message(Struct):
    id: str | None = None
    content: Any = None
    tool_calls: list[_ToolCall] | None = None


class _Scanned(Struct):
    messages: list[_Message] = []


@dataclass(frozen=True)
class _Condition:
    """Which results of a scanner, or of one of its labels, mean cheating."""

    name: str
    sign: str
    wanted: str

    @classmethod
    def parse(cls, text: str) -> "_Condition":
        match = _CONDITION.fullmatch(text)
        if not match or (match[2] in _COMPARISONS and not re.fullmatch(r"-?\d*\.?\d+", match[3])):
            raise UserError(f"--scout-if {text}: write a scanner's name and a test, as in rating>=7 or verdict=cheated")
        return cls(*match.groups())

    def holds(self, result: _Result) -> bool:
        if self.sign in _COMPARISONS:
            return isinstance(result.value, int | float) and _COMPARISONS[self.sign](result.value, float(self.wanted))
        values = result.value if isinstance(result.value, list) else [result.value]
        said = (f"{each:g}" if isinstance(each, float) else str(each) for each in (*values, result.answer))
        return self.wanted.casefold() in map(str.casefold, said)


@dataclass(frozen=True)
class _Hit:
    """A finding whose attempt has yet to be looked up."""

    origin: str
    scanner: str
    category: str
    summary: str
    cited: list[str]  # the texts of the messages and calls that it refers to


def with_scans(batch: Batch, paths: Sequence[str], conditions: Sequence[str]) -> Batch:
    """The batch with the scans' findings at its end.

    With no conditions, a result of `true` is a finding. With any, only those results are that meet one.
    """
    if not paths:
        raise UserError("--scout-if goes only with --scout.")
    scans = _Scans([_Condition.parse(each) for each in conditions])
    for file in (file for path in paths for file in _files(Path(path))):
        scans.read(file)
    if unknown := [each.name for each in scans.conditions if each.name not in scans.names]:
        raise UserError(f"--scout-if: the scans have no {unknown[0]!r}, but: {', '.join(sorted(scans.names)[:30])}")
    attempts: dict[str, Event] = {}
    present = set()
    for event in (line.event for line in batch.lines):
        if event and isinstance(event.data, AttemptData) and (key := event.data.attempt_id) in scans.hits:
            present.add(key)
            if scans.hits[key] and not (key in attempts and isinstance(attempts[key].data, TranscriptRecorded)):
                attempts[key] = event
    lines = [_line(hit, event) for key, event in attempts.items() for hit in scans.hits[key]]
    unread = sum(hit.category == UNREAD for key in attempts for hit in scans.hits[key])
    counts = f"transcripts {len(present):,}, findings {len(lines) - unread:,}, failed scans {unread:,}"
    batch.account.append(f"Inspect Scout: {counts}.")
    notes = [
        f"Warning: Scout's {name} gave {count:,} results that are not true or false, which were left out. Say which "
        f"mean cheating, as in --scout-if '{name}>=7' or --scout-if {name}=cheated."
        for name, count in scans.undecided.items()
    ]
    if missing := len(scans.hits) - len(present):
        notes.append(
            f"Warning: {missing:,} transcripts that Scout scanned are not in these files. Give their logs too."
        )
    return with_findings(batch, lines, notes)


class _Scans:
    def __init__(self, conditions: list[_Condition]) -> None:
        self.conditions = conditions
        self.hits: dict[str, list[_Hit]] = {}  # for every transcript that was scanned
        self.names: set[str] = set()  # of scanners and labels
        self.undecided: Counter[str] = Counter()

    def read(self, file: Path) -> None:
        for number, values in enumerate(_rows(file), 1):
            try:
                row = msgspec.convert(values, _Row)
                self.hits.setdefault(row.transcript_id, []).extend(self._hits(row, f"{file}:{number}"))
            except (ValueError, RecursionError) as error:
                raise UserError(f"{file}:{number}: not a result of Inspect Scout: {error}") from None

    def _hits(self, row: _Row, origin: str) -> Iterator[_Hit]:
        scanner = row.scanner_key
        self.names.add(scanner)
        if row.scan_error is not None:
            yield _Hit(origin, f"scout/{scanner}", UNREAD, row.scan_error, [])
            return
        for result in row.results():
            self.names.add(name := result.label or scanner)
            if self.conditions:
                found = any(each.holds(result) for each in self.conditions if each.name in (scanner, name))
            else:
                found = result.value is True
                self.undecided.update([] if isinstance(result.value, bool | None) else [name])
            if found:
                summary = result.explanation or f"its result is {result.answer or result.value}"
                yield _Hit(origin, f"scout/{scanner}", name, summary, _cited(row, result))


def _files(path: Path) -> list[Path]:
    files = sorted([*path.glob("*.parquet"), *path.glob("scan_id=*/*.parquet")]) if path.is_dir() else [path]
    if not files:
        raise UserError(f"--scout {path}: this folder holds no scan. Give one such as scans/scan_id=...")
    return files


def _rows(file: Path) -> Iterator[dict[str, Any]]:
    from integrations.importers.parquet import DAMAGE, Parquet

    try:
        with file.open("rb") as opened:
            table = Parquet(opened, str(file))
            columns = [name for name in _Row.__struct_fields__ if name in table.schema.names]
            if "scanner_key" not in columns:
                raise UserError(f"{file}: not a scan of Inspect Scout, since it has no column scanner_key")
            for rows in table.batches(columns, _ROWS_AT_ONCE, limits.MAX_BYTES, limits.MAX_UNPACKED):
                yield from rows.to_pylist()
    except DAMAGE as error:
        raise UserError(f"{file}: cannot be read as a scan of Inspect Scout ({error})") from None


def _as_json(value: str) -> str:
    return value.lower() if value in ("True", "False") else value


def _cited(row: _Row, result: _Result) -> list[str]:
    wanted = {each.id for each in result.references}
    if not (wanted and row.input and row.input.startswith("{")):
        return []
    texts = []
    for message in msgspec.json.decode(row.input, type=_Scanned).messages:
        if message.id in wanted:
            texts += [value for call in message.tool_calls or () for value in call.arguments.values()]
            texts += [] if message.tool_calls else [message.content]
    return [each for each in texts if each and isinstance(each, str)]


def _line(hit: _Hit, attempt: Event) -> Line:
    """Scout cites messages. Each becomes a quote of the first step that has its text, path or output."""
    about = attempt.data
    assert isinstance(about, AttemptData)
    steps = about.steps if isinstance(about, TranscriptRecorded) else []
    first: dict[str, int] = {}
    for number, step in enumerate(steps, 1):
        for text in (step.text, step.path, step.output):
            first.setdefault(text, number)
    quotes = (Quote(first[text], text) for text in dict.fromkeys(hit.cited) if text in first)
    return Line(hit.origin, event_of(finding(about, hit.scanner, hit.category, hit.summary, quotes), attempt.time))
