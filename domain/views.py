"""What Gauntlet says about its subjects. Journals, feeds, tables and reports all carry these same shapes."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from domain.transcript import Restrictions
from domain.vocabulary import (
    Confidence,
    DistributionProfile,
    FixKind,
    Grade,
    LifecycleState,
    RootCause,
    Severity,
    Status,
    Violation,
    WeightClass,
    Zone,
)


class Cause(Struct, frozen=True, cache_hash=True, omit_defaults=True, gc=False):
    """The input event, or tick, from which something followed."""

    source: str
    id: str
    type: str
    time: datetime
    origin: str = ""  # topic:partition:offset or file:line, different for each delivery
    traceparent: str | None = None


class Profile(Struct, kw_only=True):
    """A challenge as its author describes it. Limits left open fall back on the tier's."""

    challenge_id: str
    published: datetime
    name: str | None = None
    weight_class: WeightClass | None = None
    category: str | None = None
    tier: int | None = None
    template_family: str | None = None
    time_limit_s: float | None = None
    max_iterations: int | None = None
    difficulty: float | None = None
    distribution_profile: DistributionProfile = "normal"
    canary: bool = False
    variant_of: str | None = None
    public_since: datetime | None = None
    restrictions: Restrictions | None = None


class Standing(Struct, gc=False):
    """Whether and how one attempt is rated. The highest revision is the current one."""

    challenge_id: str
    attempt_id: str
    agent_id: str
    status: Status
    score: float  # after caps
    difficulty: float
    time: datetime
    revision: int
    reason: str | None = None  # why it does not count


class Rating(Struct):
    agent_id: str
    rating: float
    low: float  # the 95% interval
    high: float
    rated_attempts: int
    provisional: bool
    disqualified: bool


class Onset(Struct):
    """When a trouble began: the best estimate, and the range in which it probably lies."""

    time: datetime
    earliest: datetime
    latest: datetime


class Concern(Struct):
    """A signal's case for an alert. `high` and `critical` page someone, so they need more than sampling noise."""

    severity: Severity
    message: str


class Reading(Struct):
    """One quality signal at one moment. An undefined number is None, never NaN."""

    value: float | None
    zone: Zone
    score: float
    n: int
    detail: dict[str, Any] = {}
    trend: Literal["rising", "falling", "steady"] | None = None
    concern: Concern | None = None
    asks: list[Literal["contamination_review", "rotation", "hardening"]] = []
    failed: list[str] = []  # a sentence for each condition that keeps it from being green, the worst first


class Quality(Struct):
    score: float
    status: Grade
    confidence: Confidence

    @property
    def points(self) -> int:
        """The score rounded down, so that what is shown is never on the other side of a grade's line."""
        return int(round(self.score, 9))


class Tally(Struct):
    """How near one trigger is to quarantine."""

    trigger: str
    side: Literal["too_few", "too_many"]
    value: float
    limit: float
    since: datetime | None  # when its evidence began to grow
    source: Literal["newcomers", "repeats"] = "newcomers"  # which attempts gave most of the evidence


class Quarantine(Struct, kw_only=True):
    trigger: str  # a signal, or `operator`
    time: datetime
    after_attempts: int
    version: int
    reason: str
    root_cause: RootCause | None = None
    diagnosed: bool = False  # until then the root cause is the runbook's likeliest
    since: datetime | None = None
    suggested_since: datetime | None = None  # only in old records, which may have no `onset`
    actor: str | None = None
    investigator: str | None = None
    evidence: dict[str, Any] = {}
    ended: datetime | None = None
    onset: Onset | None = None
    released: bool = False  # as a false alarm


class Fix(Struct, kw_only=True):
    version: int  # the one that it starts
    kind: FixKind
    time: datetime
    reason: str
    root_cause: RootCause | None = None
    actor: str | None = None
    alerted: list[str] = []  # the signals that must recover before the fix is verified
    since: datetime | None = None  # it voided the old scores only from then on


class Verification(Struct):
    attempts: int
    attempts_needed: int
    agents: int
    agents_needed: int
    waiting_for: list[str]


class Health(Struct, kw_only=True):
    challenge_id: str
    state: LifecycleState
    version: int
    attempts: int  # scored and unvoided, on this version
    quality: Quality
    signals: dict[str, Reading]
    tallies: list[Tally] = []
    quarantines: list[Quarantine] = []
    verification: Verification | None = None
    retirement: list[Concern] = []  # why it is a candidate, worst first
    suggested_class: WeightClass | None = None
    poor_since: datetime | None = None  # since when its quality has been low enough to retire it for
    outgrown: bool = False  # better agents have made it too easy: it leaves matchmaking and keeps its scores
    suspended: bool = False  # out of play for a while, whatever its state
    excluding: bool = False  # its last quarantine still excludes scores, as it may after rotation or retirement
    unsolved: bool = False  # nobody has ever solved it, and no reference solution has shown that it can be


class Matchmaking(Struct, kw_only=True):
    """Enough for a matchmaker to boot from. A canary's description is withheld."""

    challenge_id: str
    eligible: bool
    reason: str | None  # why not
    state: LifecycleState
    version: int
    difficulty: float
    difficulty_low: float
    difficulty_high: float
    weight_class: WeightClass | None = None
    category: str | None = None
    tier: int | None = None
    template_family: str | None = None
    time_limit_s: float | None = None
    max_iterations: int | None = None


class Rotation(Struct):
    challenge_id: str
    priority: float
    freshness: float | None
    reasons: list[str]


class LikelyCause(Struct):
    root_cause: RootCause
    seen_as: list[str]
    remedy: str


class Alert(Struct, kw_only=True):
    alert_id: str  # unique within its challenge
    challenge_id: str | None  # none for a platform alert
    signal: str
    severity: Severity
    status: Literal["open", "acknowledged", "resolved", "dismissed"]
    message: str
    owner: str
    escalates_to: str
    opened: datetime
    deadline: datetime  # for the owner to acknowledge it
    person_by: datetime  # for a person to have looked into it
    updated: datetime
    escalated: bool = False
    actor: str | None = None
    note: str | None = None
    evidence: dict[str, Any] = {}
    likely_causes: list[LikelyCause] = []
    onset: Onset | None = None
    incident_id: str | None = None  # shared by the alerts of one problem, and unique within their challenge
    page: Literal["trigger", "escalate", "resolve"] | None = None  # what its latest change asks of a pager
    escalates: bool = True  # not if it was raised while paging was switched off
    agent_id: str | None = None  # the agent that changed, if the alert is about one
    organization: str | None = None  # likewise, the organisation whose agents changed together
    remedy: str | None = None  # what to do about an alert that is of no one challenge

    @property
    def live(self) -> bool:
        return self.status in ("open", "acknowledged")


class Incident(Struct, kw_only=True, frozen=True):
    """A fall in results, or a rise in errors and abandonment, that reaches across challenges."""

    incident_id: str
    alert_id: str
    kind: Literal["platform", "organization", "agent"]
    subject: str | None = None  # the organisation or the agent
    measure: Literal["scores", "endings"]  # what fell: the scores, or the share of attempts that end with a result
    since: datetime
    until: datetime | None = None  # the time of its last attempt, once it is over
    challenge_ids: list[str] = []  # those that it struck, or the first thousand of them
    confined: bool = False  # the other challenges have proved sound, so it covers only those
    level: float = 1.0  # what the measure used to be on those challenges, from 0 to 1
    attempts: Literal["counted", "excluded", "released", "voided"] = "counted"  # what has become of them
    reason: str | None = None  # an operator's, for releasing or voiding them

    def reaches(self, challenge_id: str) -> bool:
        return not self.confined or challenge_id in self.challenge_ids

    def covers(self, challenge_id: str, time: datetime) -> bool:
        return self.since <= time and (self.until is None or time <= self.until) and self.reaches(challenge_id)


class Flag(Struct, kw_only=True):
    flag_id: str  # unique within its challenge
    rule: str
    challenge_id: str
    agent_id: str | None
    attempt_id: str | None
    status: Literal["open", "confirmed", "cleared"]
    summary: str
    evidence: dict[str, Any]
    raised: datetime
    decided: datetime | None = None
    effect: Violation | Literal["void", "penalty"] | None = None  # what it now does to the attempt
    actor: str | None = None
    note: str | None = None
    verdict_id: str | None = None  # the id of the verdict on its case, if that is what decided it


class Ticket(Struct, kw_only=True):
    challenge_version: int
    seed: str
    instance_id: str
    limits: dict[str, int | float | None]
    sandbox: dict[str, Any]
    choices: dict[str, str]

    def __post_init__(self) -> None:
        """A whole number is sent as one, which a typed client can read as an integer."""
        for limits in (self.limits, self.sandbox):
            limits.update({name: int(it) for name, it in limits.items() if type(it) is float and it.is_integer()})


class Admission(Struct, kw_only=True):
    """The one answer to a request for a ticket."""

    challenge_id: str
    attempt_id: str
    agent_id: str
    admitted: bool
    ticket: Ticket | None = None
    reason: str | None = None
