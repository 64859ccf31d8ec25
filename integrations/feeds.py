"""The feeds for other services. Each record follows from one journal entry, so a feed can be made again from them."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from domain.agent.facts import RatingChanged
from domain.challenge import facts
from domain.challenge.facts import ContaminationRequested, FlagChanged, HealthAssessed, RecheckRequested
from domain.facts import AlertChanged
from domain.journal import Entry
from domain.messages import PLATFORM
from domain.platform.facts import CanaryRunRequested
from domain.views import Cause, Standing

CONTENT_TYPE = "application/cloudevents+json"
HEADERS = (("content-type", CONTENT_TYPE.encode()),)  # by which the CloudEvents SDKs know how to read a record


class Publication(Struct, gc=False):
    topic: str  # without the prefix
    key: str
    value: bytes
    traceparent: str | None
    partition_key: str


class FeedEvent(Struct, omit_defaults=True, gc=False):
    """Its `data` is a view, with the `cause` added."""

    specversion: str
    id: str
    source: str
    type: str
    subject: str
    time: datetime
    data: dict[str, Any]
    traceparent: str | None = None


_Record = tuple[str, str, str, dict[str, Any]]  # topic, CloudEvents type, key, data
_ENCODER = msgspec.json.Encoder()


def publications(entry: Entry) -> Sequence[Publication]:
    describe = _FEEDS.get(type(entry.fact))
    if describe is None:
        return ()
    topic, kind, key, data = describe(entry.fact)
    cause = entry.fact.causes[-1] if isinstance(entry.fact, RatingChanged) else entry.cause
    data["cause"] = _named(cause)
    event_id = f"{entry.key}/{entry.sequence}"
    event = FeedEvent("1.0", event_id, f"gauntlet/{topic}", kind, key, entry.cause.time, data, cause.traceparent)
    # A challenge's attempts stay together and in order, which also spares hashing a new key for each.
    partition_key = entry.key if topic == "attempt-status" else key
    return (Publication(topic, key, _ENCODER.encode(event), cause.traceparent, partition_key),)


def attempt_key(challenge_id: str, attempt_id: str) -> str:
    """`challenge/attempt`. A slash within the challenge's id is escaped, so that no two attempts share a key."""
    return f"{challenge_id.replace('%', '%25').replace('/', '%2F')}/{attempt_id}"


def _named(cause: Cause) -> dict[str, Any]:
    return {"source": cause.source, "id": cause.id, "type": cause.type, "time": cause.time}


def _standing(standing: Standing) -> _Record:
    key = attempt_key(standing.challenge_id, standing.attempt_id)
    return "attempt-status", "gauntlet.attempt.status", key, asdict(standing)


def _rating(fact: RatingChanged) -> _Record:
    data = {**asdict(fact.rating), "change": fact.change, "causes": [_named(each) for each in fact.causes]}
    return "ratings", "gauntlet.rating.changed", fact.rating.agent_id, data


def _alert(fact: AlertChanged) -> _Record:
    return "alerts", f"gauntlet.alert.{fact.change}", fact.alert.challenge_id or PLATFORM, asdict(fact.alert)


def _flag(fact: FlagChanged) -> _Record:
    flag = fact.flag
    change = "raised" if flag.status == "open" else flag.status
    return "integrity-flags", f"gauntlet.flag.{change}", flag.agent_id or flag.challenge_id, asdict(flag)


def _admission(fact: facts.AdmissionDecided) -> _Record:
    admission = fact.admission
    kind = "gauntlet.admission.granted" if admission.admitted else "gauntlet.admission.refused"
    return "admissions", kind, attempt_key(admission.challenge_id, admission.attempt_id), asdict(admission)


def _contamination(fact: ContaminationRequested) -> _Record:
    kind = f"gauntlet.contamination.{fact.kind}_{'requested' if fact.status == 'open' else 'closed'}"
    return "contamination", kind, fact.challenge_id, asdict(fact)


def _of_challenge(topic: str, kind: str, view: Any) -> _Record:
    return topic, kind, view.challenge_id, asdict(view)


_FEEDS: dict[type, Callable[[Any], _Record]] = {
    facts.ResultAccepted: lambda fact: _standing(fact.standing),
    facts.AttemptRestated: lambda fact: _standing(fact.standing),
    RatingChanged: _rating,
    HealthAssessed: lambda fact: _of_challenge("challenge-health", "gauntlet.challenge.health", fact.health),
    facts.MatchmakingChanged: lambda fact: _of_challenge(
        "matchmaking", "gauntlet.matchmaking.changed", fact.matchmaking
    ),
    facts.RotationChanged: lambda fact: _of_challenge("rotation", "gauntlet.rotation.changed", fact.rotation),
    RecheckRequested: lambda fact: _of_challenge("recheck-requests", "gauntlet.recheck.requested", fact),
    facts.ControlsRequested: lambda fact: _of_challenge("control-requests", "gauntlet.controls.requested", fact),
    ContaminationRequested: _contamination,
    AlertChanged: _alert,
    FlagChanged: _flag,
    facts.AdmissionDecided: _admission,
    CanaryRunRequested: lambda fact: ("canary-requests", "gauntlet.canary.run_requested", fact.agent_id, asdict(fact)),
}
