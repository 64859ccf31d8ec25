"""Which message goes to which processor, and under which key."""

from collections.abc import Callable
from typing import Any, NamedTuple

from domain import events, messages
from domain.agent import decide as agent
from domain.challenge import decide as challenge
from domain.cloudevents import Event
from domain.messages import EVERYONE, PLATFORM, Address, Letter, Original, Received, Tick
from domain.platform import decide as platform
from domain.processor import Processor
from domain.template import decide as template
from domain.views import Cause
from integrations.sourcecode import fingerprint
from integrations.transcripts.reduction import reduced

PROCESSORS: dict[Address, Processor[Any]] = {
    each.name: each for each in (challenge.PROCESSOR, agent.PROCESSOR, template.PROCESSOR, platform.PROCESSOR)
}


class Route(NamedTuple):
    sender: str  # the intake, a processor, or a worker's clock and start
    to: Address
    key: str  # the field that holds it, or EVERYONE for every partition, or PLATFORM for the platform's one key
    kinds: tuple[type, ...]


_ALERT_COMMANDS = (events.AlertAcknowledged, events.AlertResolved, events.AlertDismissed)

# An event takes the first of its routes for which it has a key. A processor's table of handlers says what follows.
# fmt: off
TOPOLOGY = [
    Route("intake", "challenge", "challenge_id", (
        events.ChallengePublished, events.AttemptRequested, events.AttemptStarted, events.AttemptScored,
        events.AttemptAbandoned, events.AttemptErrored, events.SandboxObserved, events.SubmissionFingerprinted,
        events.JudgeRechecked, events.AttemptRescored, events.AttemptVoided, events.AttemptReinstated,
        events.QuarantineRequested, events.ChallengeDiagnosed, events.InvestigatorAssigned, events.ReleaseRequested,
        events.FixApplied, events.RotationRequested, events.ReturnRequested, events.RetirementRequested,
        events.SuspensionRequested, events.ResumptionRequested,
        events.MatchmakingOverridden, events.FlagConfirmed, events.FlagCleared, events.EventWithdrawn, *_ALERT_COMMANDS,
        events.TranscriptReduced, events.FlagReopened, events.FindingReported, events.LedgerMendRequested,
    )),
    Route("intake",    "agent",     "agent_id",        (
        events.AgentDisqualified, events.AgentReinstated, events.AgentVoided, events.AgentVoidLifted,
    )),
    Route("intake",    "template",  "template_family", (events.TemplateFingerprinted,)),
    Route("intake",    "platform",  PLATFORM,          (
        events.QuarantinePaused, events.QuarantineResumed, events.DeadLettersCleared, events.SourceErased,
        events.CaseDecided, events.IncidentDecided, events.RunVoided, events.RunVoidLifted, *_ALERT_COMMANDS,
        events.BatchEnded,
    )),
    Route("challenge", "agent",     "agent_id",        (
        messages.Post, messages.Restated, messages.TicketDraft, messages.ExploitsReported, messages.ProbingReviewed,
    )),
    Route("challenge", "template",  "template_family", (messages.Submitted, messages.TicketDraft)),
    Route("challenge", "challenge", "variant_of",      (messages.VariantPublished,)),
    Route("challenge", "challenge", "challenge_id",    (messages.Continue,)),
    Route("challenge", "platform",  PLATFORM,          (messages.Observed, messages.AskIfElsewhere)),
    Route("agent",     "challenge", "challenge_id",    (
        messages.Prior, messages.Suspected, messages.TicketDraft, messages.VoidAgent,
    )),
    Route("agent",     "challenge", EVERYONE,          (messages.Disqualification,)),
    Route("agent",     "platform",  EVERYONE,          (messages.Disqualification,)),
    Route("template",  "challenge", "challenge_id",    (messages.Suspected, messages.Unsuspected)),
    Route("template",  "template",  "template_family", (messages.Reexamine,)),
    Route("template",  "agent",     "agent_id",        (messages.TicketDraft,)),
    Route("platform",  "challenge", "challenge_id",    (
        messages.Calibrate, messages.Elsewhere, messages.Suspected, messages.ReviewContamination,
        messages.ScheduleCanary,
    )),
    Route("platform",  "challenge", EVERYONE,          (
        messages.Pause, messages.Verdict, messages.IncidentNews, messages.RunVoid,
    )),
    Route("platform",  "agent",     "agent_id",        (messages.Gaming,)),
    Route("agent",     "agent",     "agent_id",        (messages.Republish,)),
    Route("worker",    "challenge", EVERYONE,          (messages.Tick, messages.Refresh, messages.AdoptPolicy)),
    Route("worker",    "platform",  EVERYONE,          (messages.Tick, messages.Refresh)),
    Route("worker",    "agent",     EVERYONE,          (messages.Tick, messages.Refresh, messages.AdoptPolicy)),
]
# fmt: on


def _fingerprint_submission(it: events.SubmissionReceived) -> events.Input:
    ids = {"challenge_id": it.challenge_id, "attempt_id": it.attempt_id, "agent_id": it.agent_id}
    return events.SubmissionFingerprinted(**ids, organization=it.organization, fingerprint=fingerprint(it.files))


def _fingerprint_template(it: events.TemplateRegistered) -> events.Input:
    code = fingerprint(it.files)
    return events.TemplateFingerprinted(template_family=it.template_family, choices=it.choices, fingerprint=code)


# These go no further than the intake, so that no inbox or journal holds source code or a transcript.
REDUCED: dict[type, tuple[type, Callable[[Any], events.Input]]] = {
    events.SubmissionReceived: (events.SubmissionFingerprinted, _fingerprint_submission),
    events.TemplateRegistered: (events.TemplateFingerprinted, _fingerprint_template),
    events.TranscriptRecorded: (events.TranscriptReduced, reduced),
}

_TICKED = [route.to for route in TOPOLOGY if Tick in route.kinds]
_FROM_INTAKE: dict[type, list[Route]] = {
    kind: [route for route in TOPOLOGY if REDUCED.get(kind, (kind,))[0] in route.kinds]
    for kind in events.INPUT_TYPES.values()
}


def address(event: Event) -> tuple[Address, str]:
    """The processor and key. The key is also the one with which to send the event, to keep a subject's in order."""
    for route in _FROM_INTAKE[type(event.data)]:
        if key := getattr(event.data, route.key, None):
            return route.to, key
    return "platform", PLATFORM


def route(event: Event, origin: str, original: Original | None = None, resent: bool = False) -> list[Letter]:
    """The letters that the intake makes of a valid event."""
    data = event.data
    cause = Cause(event.source, event.id, events.type_of(data), event.time, origin, event.traceparent)
    if type(data) is events.AttemptScored:  # nearly every event
        return [Letter("challenge", data.challenge_id, cause, Received(data, original, event.clock, resent))]
    if isinstance(data, events.ClockTicked):
        # The platform names what it was waiting to hear more of.
        addresses: list[tuple[Address, str]] = [("platform", PLATFORM), *((to, EVERYONE) for to in _TICKED)]
        return [Letter(to, key, cause, Tick(refresh=None)) for to, key in addresses]
    if type(data) in REDUCED:
        data, original = REDUCED[type(data)][1](data), None
    return [Letter(*address(event), cause, Received(data, original, event.clock, resent))]
