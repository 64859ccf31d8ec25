"""Reads and writes input events as CloudEvents 1.0, and states what is refused."""

import base64
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from domain.errors import Refusal
from domain.events import INPUT_TYPES, Input, type_of
from domain.vocabulary import Id, Instant, Label

MAX_EVENT_BYTES = 900_000  # under Kafka's default limit of 1 MB, with room for headers
MAX_NESTING = 32
MAX_AHEAD = timedelta(days=1)
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
RECEIVED = "gauntlet_received"  # the header in which an archive keeps the timestamp of a record with no `time`
_LATEST_MS = 2**47  # in the year 6429; a `datetime` cannot hold every timestamp


class Event(Struct, gc=False):
    """A valid input event."""

    source: str
    id: str
    time: datetime
    data: Input
    traceparent: str | None = None
    clock: datetime | None = None  # set by an import of history: deadlines up to here pass before this event


class Envelope(Struct, kw_only=True, omit_defaults=True, gc=False):
    specversion: Literal["1.0"]
    id: Id
    source: Id
    type: Label
    time: Instant | None = None  # by default, when the event was received
    traceparent: Label | None = None
    clock: Instant | None = None
    data: Raw = Raw()
    data_base64: str | None = None  # in place of `data`: its JSON, in base64


class _Timed(Struct, gc=False):
    time: Raw = Raw(b"null")


_ENVELOPE = msgspec.json.Decoder(Envelope)
_TIMED = msgspec.json.Decoder(_Timed)
_DATA = {name: msgspec.json.Decoder(kind) for name, kind in INPUT_TYPES.items()}
_BACKSLASH = ord("\\")
_ATTRIBUTES = ("specversion", "id", "source", "type", "time", "traceparent", "clock")


def parse(
    value: bytes | None, now: datetime, headers: Mapping[str, bytes] | None = None, received_ms: int | None = None
) -> Event:
    """Reads one event in structured or binary mode, or raises a Refusal that names the field and the cause.

    An event with no `time` gets its Kafka record's timestamp, `received_ms`, so that every reading of it agrees.
    One that is not yet in Kafka gets `now`.
    """
    if not value:
        raise Refusal("the event is empty")
    if len(value) > MAX_EVENT_BYTES:
        raise Refusal(f"the event has {len(value):,} bytes; the limit is {MAX_EVENT_BYTES:,}")
    try:
        _check_text(value)
        envelope = _binary(value, headers) if headers and "ce_specversion" in headers else _ENVELOPE.decode(value)
        if envelope.data_base64 is not None:
            envelope.data = _from_base64(envelope.data_base64, envelope.data)
        traceparent = envelope.traceparent
        if headers and "traceparent" in headers:
            traceparent = headers["traceparent"][:256].decode(errors="replace").replace("\0", "")
    except UnicodeDecodeError as error:
        raise Refusal(f"not UTF-8 text: byte {error.start} is 0x{error.object[error.start]:02x}") from None
    except RecursionError:
        raise Refusal(f"nested more than {MAX_NESTING} levels deep") from None
    except msgspec.DecodeError as error:
        raise Refusal(explain(error)) from None
    time = checked_time(envelope.time or _received(headers, received_ms) or now, now)
    clock = min(checked_time(envelope.clock, now, "clock"), time, now) if envelope.clock else None
    return Event(envelope.source, envelope.id, time, _data(envelope), traceparent, clock)


def has_no_time(value: bytes | None, headers: Mapping[str, bytes]) -> bool:
    """Whether this event takes its time from its Kafka record."""
    if "ce_specversion" in headers:
        return "ce_time" not in headers
    try:
        return bytes(_TIMED.decode(value or b"").time) == b"null"
    except (ValueError, RecursionError):
        return False


def serialise(event: Event) -> bytes:
    """The event in structured mode, on one line."""
    data = msgspec.to_builtins(event.data)
    del data["_type"]
    envelope = Envelope(
        specversion="1.0",
        id=event.id,
        source=event.source,
        type=type_of(event.data),
        time=event.time,
        traceparent=event.traceparent,
        clock=event.clock,
        data=Raw(msgspec.json.encode(data)),
    )
    return msgspec.json.encode(envelope)


def identify(value: bytes | None, headers: Mapping[str, bytes] | None = None) -> tuple[str, str, str]:
    """The source, id and type of a refused event, as far as they can be read, so that its sender can look it up."""
    found: Any = {
        name[3:]: text.decode(errors="replace") for name, text in (headers or {}).items() if name[:3] == "ce_"
    }
    if "specversion" not in found:
        try:
            found = msgspec.json.decode(value or b"", type=dict[str, Any])
        except (ValueError, RecursionError):
            found = {}
    source, id_, type_ = (str(found.get(name, ""))[:256].replace("\0", "") for name in ("source", "id", "type"))
    return source, id_, type_


def checked_time(time: datetime, now: datetime, name: str = "time") -> datetime:
    """The time in UTC, if it lies between 1970 and a day from now."""
    if time - now > MAX_AHEAD:
        raise Refusal(f"{name}: {time.isoformat()} is over a day in the future")
    if time < EARLIEST:
        raise Refusal(f"{name}: {time.isoformat()} is before 1970")
    return time if time.tzinfo is UTC else time.astimezone(UTC)


def explain(error: msgspec.DecodeError, within: str = "") -> str:
    """Rewrites a decoder's message so that it starts with the field."""
    cause, _, path = str(error).replace("\0", "").rpartition(" - at `$")
    if not cause:
        cause, path = path, ""
    place = (within + path.rstrip("`")).lstrip(".")
    cause = cause[:300].replace("`datetime` with a timezone component", "a time with an offset, such as Z or +01:00")
    return f"{place}: {cause}" if place else cause


def _check_text(value: bytes, path: str = "") -> None:
    if not value.isascii():
        value.decode()  # the JSON decoder would skip bad bytes in fields that it does not know
    levels = 2 * len(value) - len(value.replace(b"{", b"")) - len(value.replace(b"[", b""))  # `count` is slower
    if levels > MAX_NESTING or (_BACKSLASH in value and b"\\u0000" in value):
        _refuse_unstorable(msgspec.json.decode(value), path, 2 if path else 1)


def _from_base64(text: str, data: Raw) -> Raw:
    if data and bytes(data) != b"null":
        raise Refusal("data_base64: an event has either this or `data`, and not both")
    try:
        decoded = base64.b64decode(text, validate=True)
        _check_text(decoded, "data")
    except ValueError as error:
        raise Refusal(f"data_base64: expected JSON in base64: {str(error)[:300]}") from None
    return Raw(decoded)


def _received(headers: Mapping[str, bytes] | None, received_ms: int | None) -> datetime | None:
    if received_ms is None:
        return None
    if headers and (archived := headers.get(RECEIVED, b"")[:20]).isdigit():
        received_ms = int(archived)
    return EARLIEST + timedelta(milliseconds=min(max(received_ms, 0), _LATEST_MS))


def _binary(value: bytes, headers: Mapping[str, bytes]) -> Envelope:
    attributes = {name: headers[f"ce_{name}"].decode() for name in _ATTRIBUTES if f"ce_{name}" in headers}
    _refuse_unstorable(attributes)
    envelope = msgspec.convert(attributes, Envelope)
    envelope.data = Raw(value)
    return envelope


def _data(envelope: Envelope) -> Input:
    decoder = _DATA.get(envelope.type)
    if decoder is None:
        raise Refusal(f"type: {envelope.type!r} is not a type that Gauntlet knows")
    if not envelope.data:
        raise Refusal("Object missing required field `data`")
    try:
        return decoder.decode(envelope.data)
    except msgspec.DecodeError as error:
        raise Refusal(explain(error, within="data")) from None


def _refuse_unstorable(value: object, path: str = "", depth: int = 1) -> None:
    if isinstance(value, str) and "\0" in value:
        raise Refusal(f"{path or 'the event'}: the text holds a NUL character, which PostgreSQL cannot store")
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise Refusal(f"{path[:80]}: nested more than {MAX_NESTING} levels deep")
        for name, item in _children(value):
            _refuse_unstorable(name, path)
            _refuse_unstorable(item, f"{path}.{name[:80]}".lstrip("."), depth + 1)


def _children(value: dict[str, object] | list[object]) -> Iterator[tuple[str, object]]:
    return iter(value.items()) if isinstance(value, dict) else ((str(at), item) for at, item in enumerate(value))
