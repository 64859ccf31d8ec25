"""What processors say to each other. A letter is a message with its address and its cause."""

from datetime import datetime
from typing import Any, Literal, final

from msgspec import Struct, field

from domain.events import AgentVoided, CaseDecided, Input
from domain.fingerprint import Fingerprint
from domain.views import Cause, Incident, Standing
from domain.vocabulary import Control

Address = Literal["challenge", "agent", "template", "platform"]
EVERYONE = ""  # the key of a letter for every partition; no subject has it, since ids are never empty
PLATFORM = "platform"  # the platform processor's one key


class Note(Struct, tag=True, tag_field="_type", omit_defaults=True, gc=False):
    """A message between processors. Its tag and its fields' names are stored in inboxes, so they never change."""


class Original(Struct, array_like=True, gc=False):
    """A record as it arrived, kept for its dead letter."""

    value: bytes | None
    key: bytes | None = None
    headers: list[tuple[str, bytes]] = []


class Received(Note):
    """An input event, from the intake."""

    data: Input
    original: Original | None = None
    clock: datetime | None = None
    resent: bool = False  # from the dead letters, so it is judged again and not taken for a duplicate


class Tick(Note):
    """Deadlines up to the cause's time pass. Then up to `refresh` changed subjects (all, if None) are assessed."""

    refresh: int | None = 0


class Refresh(Note):
    """A tick's request that one changed subject bring its views up to date. Its cause is the last change's."""


class NextStep(Note):
    """A partition to itself: go on with work that was too large for one step. It queues behind other letters."""


class Continue(NextStep):
    """A challenge's next step."""

    work: Literal["restate", "release", "time_out", "assess", "verdict"]
    correction: int = 0  # which one is to be restated further
    awaited: str = ""  # what the events to be released were held for
    size: int | None = None  # how many attempts it will read, if that is less than a whole step


class Republish(NextStep):
    """An agent's next step: fold a long ledger again, after corrections far back in it."""

    size: int  # as much work as so many attempts
    corrections: int = 0  # how many were unpublished when it was sent


class AdoptPolicy(Note):
    """Of two, the one with the later cause stands."""

    policy: dict[str, Any]


class Pause(Note):
    """Platform to every challenge: automatic quarantine stops or resumes."""

    paused: bool


class Disqualification(Note, tag="Bar"):
    """Agent to every challenge and to the platform: a disqualification, or its end."""

    agent_id: str
    disqualified: bool = field(name="barred")


class Post(Note):
    """Challenge to agent: the ledger entry for a result."""

    standing: Standing
    wants_prior: bool = False
    streak: tuple[str, float] | None = None  # template family and uncapped score, where `family_streak` applies


class Restated(Note):
    """Challenge to agent: the standings of its attempts that one decision has changed."""

    standings: list[Standing]


class Prior(Note):
    """Agent to challenge: the rating held before an attempt."""

    attempt_id: str
    rating: float
    form: float | None = None


class Suspected(Note):
    """To a challenge: raise a flag. One rule flags one attempt once, unless `subject` tells cases apart."""

    rule: str
    agent_id: str | None
    attempt_id: str | None
    summary: str
    evidence: dict[str, Any]
    subject: str = ""


class Unsuspected(Note):
    """To a challenge: the grounds for a flag have gone, so clear it if it is still open."""

    rule: str
    attempt_id: str
    reason: str


class Verdict(Note):
    """Platform to every challenge: a verdict on a case. Flags that it covers take it, whenever they arrive."""

    order: CaseDecided
    verdict_id: str
    time: datetime


class ExploitsReported(Note):
    """Challenge to agent: a result of its named these exploits, and they cap nothing."""

    challenge_id: str
    attempt_id: str
    exploits: list[str]


class ProbingReviewed(Note):
    """Challenge to agent: its pattern of probing has a verdict, so further reports make a new one."""


class VoidAgent(Note):
    """Agent to a challenge that it has played: void its attempts, or lift that void."""

    order: AgentVoided
    void_id: str
    source: str
    lifted: bool = False


class Submitted(Note):
    """Challenge to template (its family, or else the challenge's own id)."""

    challenge_id: str
    attempt_id: str
    agent_id: str
    organization: str | None
    fingerprint: Fingerprint


class Reexamine(NextStep):
    """A template to itself: go on checking, against a new starter, the suspected submissions at these positions."""

    start: int
    stop: int


class VariantPublished(Note):
    """Challenge to the challenge that it is a variant of."""

    variant_id: str


class Observation(Struct, array_like=True, gc=False):
    """A finished attempt. It replaces any earlier observation of the same one."""

    attempt_id: str
    agent_id: str
    time: datetime
    score: float | None  # after caps; None if it ended with no result
    usable: bool  # neither voided nor excluded by a quarantine
    version: int | None = None  # if not the challenge's current one
    errored: bool = False
    # What the challenge expected of a new attempt, in percent: its score, and the chance that it would end with one.
    expected: int | None = None
    finishing: int | None = None
    record: int = 0  # 1 if that chance is the agent's own record on this challenge, and 2 if the score is too
    organization: str | None = None
    agent_version: str | None = None
    assigned: bool = False  # the agent did not choose this challenge
    control: Control | None = None
    number: int = 0  # among its challenge's attempts, from 1. Earlier releases gave none.


Formats = tuple[str | None, str | None, str | None]  # briefing format, deliverable, fault location


class ChallengeUpdate(Struct, array_like=True, gc=False):
    """What a challenge now is, and its attempts that are new or changed."""

    challenge_id: str
    version: int
    authored_difficulty: float
    canary: bool
    in_play: bool
    public_since: datetime
    attempts: list[Observation]
    template_family: str | None = None
    formats: list[Formats] = []  # of the new results that name any
    unsolved: bool = False


class Observed(Note):
    """A partition of challenges to the platform, once a batch."""

    updates: list[ChallengeUpdate] = field(name="bulletins")


class AskIfElsewhere(Note):
    """Challenge to platform: my results have changed. Have the same agents' results changed on other challenges too?"""

    challenge_id: str
    order: int  # of the last attempt that it has weighed
    time: datetime
    # When the change may have come: a place in the order, its time, and the time from which records count.
    moments: list[tuple[int, float, float]] = []
    agent_ids: list[str] = []
    agent_codes: list[int] = []  # by which the challenge's columns know them


class Elsewhere(Note):
    """Platform to challenge: for each moment and agent, the chance that it changed by itself on a challenge.

    That is None for an agent that plays no other challenge. Any incident that explains the change is announced first.
    """

    question: AskIfElsewhere
    falls: list[list[float | None]] = []
    rises: list[list[float | None]] = []
    losses: list[list[float | None]] = []  # more attempts that are abandoned or end in errors
    gains: list[tuple[float, float]] = []  # for each moment, what all have gained elsewhere: in scores, and in solves
    controls_are_wrong: tuple[bool, bool] = (False, False)  # on many challenges: references, and idle attempts


class IncidentNews(Note):
    """Platform to every challenge: an incident has begun or ended, or an operator has decided on its attempts."""

    incident: Incident


class RunVoid(Note):
    """Platform to every challenge: a run's attempts are void, or that has been lifted."""

    run_id: str
    reason: str
    time: datetime
    lifted: bool = False


class Calibrate(Note):
    """Platform to challenge: the difficulty for later attempts."""

    difficulty: float
    standard_error: float


class Gaming(Note):
    """Platform to agent: it has begun, or stopped, farming or abandoning selectively."""

    ongoing: bool


class ReviewContamination(Note):
    """Platform to challenge: ask for a contamination review."""

    trigger: str
    reason: str
    evidence: dict[str, Any]


class ScheduleCanary(Note):
    """Platform to a canary: each of these agents may have one ticket."""

    agent_ids: list[str]


class TicketDraft(Note):
    """A ticket on its way round: the template adds its lists, the agent picks from them, the challenge issues it."""

    challenge_id: str
    attempt_id: str
    agent_id: str
    lists: dict[str, list[str]] = {}  # those that the template declares
    choices: dict[str, str] = {}


class Broadcast(NextStep):
    """What every subject must hear, on its way through a large partition. Its letter's key is the next to hear it."""

    message: AdoptPolicy | Disqualification | Pause | Verdict | IncidentNews | RunVoid


Message = (
    Received
    | Tick
    | Refresh
    | Continue
    | AdoptPolicy
    | Pause
    | Disqualification
    | Post
    | Restated
    | Prior
    | Suspected
    | Unsuspected
    | Verdict
    | ExploitsReported
    | ProbingReviewed
    | VoidAgent
    | Submitted
    | Reexamine
    | Republish
    | Broadcast
    | VariantPublished
    | Observed
    | AskIfElsewhere
    | Elsewhere
    | IncidentNews
    | RunVoid
    | Calibrate
    | Gaming
    | ReviewContamination
    | ScheduleCanary
    | TicketDraft
)


@final
class Send(Struct, gc=False):
    """A decision to tell another processor something."""

    to: Address
    key: str
    message: Message
    cause: Cause | None = None  # if not that of the message in hand


class Letter(Struct, array_like=True, gc=False):
    to: Address
    key: str
    cause: Cause
    message: Message


class DeadLetter(Struct):
    original: Original
    origin: str
    reason: str
