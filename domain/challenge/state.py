"""What is known of one challenge."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from domain.alerting import Alerts
from domain.challenge.attempt import Attempt, Attempts
from domain.challenge.conduct import Conduct
from domain.challenge.facts import ControlsRequested, CorrectionProgressed, DifficultyCalibrated, RecheckRequested
from domain.challenge.voids import Voids
from domain.cloudevents import EARLIEST
from domain.events import AttemptRescored, AttemptScored, JudgeRechecked
from domain.messages import AskIfElsewhere, Elsewhere
from domain.policy import Policy
from domain.processor import Subject
from domain.quality.newcomers import Watch
from domain.stored import StoredDict, stored_dict
from domain.views import Admission, Fix, Health, Matchmaking, Profile, Quarantine, Rotation
from domain.vocabulary import IN_PLAY, LifecycleState

ORDINARY_FINISHING = 0.7  # the least share of attempts that end with a result, while all is well
Rescores = list[tuple[datetime, AttemptRescored]]


class Record(Struct, array_like=True, gc=False):
    """How one agent, or all of them, have lately done on one version."""

    code: int = 0  # stands for the agent in the columns
    version: int = 1
    ended: int = 0
    finishing: float = ORDINARY_FINISHING  # the share that end with a result
    results: int = 0
    share: float = 0.3  # the mean score, from 0 to 1


@dataclass(slots=True)
class Version:
    """What a fix starts afresh."""

    number: int = 1
    first_order: int = 0  # none of its attempts comes before this place in the order
    calibrated: DifficultyCalibrated | None = None
    restart: int = 0  # the evidence ignores attempts up to this place
    abandonment_restart: int = 0  # what was abandoned up to this place is put down to the platform
    overridden: bool = False  # it stays in matchmaking, whatever its quality
    everyone: Record = field(default_factory=Record)
    returning: int = 0  # agents that have attempted it more than once
    watch: Watch = field(default_factory=Watch)
    assessed_at: int = 0  # as a place in the order
    worsened_at: int = 0  # likewise, the last assessment at which a signal had lost ground
    awaited: AskIfElsewhere | None = None
    elsewhere: Elsewhere | None = None  # the latest answer
    controls_asked: ControlsRequested | None = None
    controls_asked_at: tuple[datetime, int] = (EARLIEST, 0)
    reviews: set[str] = field(default_factory=set)  # the triggers that have asked for a contamination review
    rechecks: dict[tuple[str, str], tuple[datetime, JudgeRechecked]] = field(default_factory=dict)  # the latest ones
    unanswered: RecheckRequested | None = None
    last_concern: dict[str, int] = field(default_factory=dict)  # by signal, as a place in the order


@dataclass(slots=True, kw_only=True)
class Challenge(Subject):
    profile: Profile
    alerts: Alerts
    published: bool = False  # until then the profile is a blank, and inputs are held
    revision: int = 0  # how many rulings it has had; a command can name the one that its sender saw

    state: LifecycleState = "active"
    previous_state: LifecycleState = "active"
    suspended: bool = False  # out of play for a while, whatever its state
    moved: datetime = EARLIEST
    moved_at_order: int = 0
    version: Version = field(default_factory=Version)
    fixes: list[Fix] = field(default_factory=list)
    fixed_at_order: list[int] = field(default_factory=list)  # for each fix
    quarantines: list[Quarantine] = field(default_factory=list)
    excluding: bool = False  # the last quarantine still excludes scores, as it does after rotation or retirement

    attempts: Attempts = field(default_factory=Attempts)
    records: StoredDict[str, Record] = stored_dict(str, Record)  # by agent
    agents: int = 0  # how many have a record
    correcting: CorrectionProgressed | None = None  # while a correction has attempts left to visit
    deadlines: dict[str, datetime] = field(default_factory=dict)  # of the open attempts
    voids: Voids = field(default_factory=Voids)
    rescored: StoredDict[str, AttemptScored] = stored_dict(str, AttemptScored)  # results as they now read
    rescores: StoredDict[str, Rescores] = stored_dict(str, Rescores)

    conduct: Conduct = field(default_factory=Conduct)
    admissions: StoredDict[str, tuple[datetime, Admission]] = stored_dict(str, tuple[datetime, Admission])
    scheduled: set[str] = field(default_factory=set)  # agents that may have a ticket for this canary

    recheck_clock: datetime | None = None  # the last request or recheck, or else the first result with components
    recheck_requests: int = 0
    variant_wanted: bool = False
    health: Health | None = None
    matchmaking: Matchmaking | None = None
    rotation: Rotation | None = None

    @property
    def order(self) -> int:
        """How many attempts have ended."""
        return self.attempts.count

    @property
    def in_play(self) -> bool:
        return self.state in IN_PLAY and not self.suspended

    @property
    def why_not_in_play(self) -> str:
        return "suspended" if self.state in IN_PLAY else self.state

    @property
    def current_health(self) -> Health | None:
        """The last health, if it is of this version."""
        return self.health if self.health and self.health.version == self.version.number else None

    @property
    def outgrown(self) -> bool:
        return (health := self.current_health) is not None and health.outgrown

    def version_at(self, time: datetime) -> int:
        for fix in reversed(self.fixes):
            if fix.time <= time:
                return fix.version
        return 1

    def difficulty(self, policy: Policy) -> float:
        calibrated = self.version.calibrated
        return (
            calibrated.difficulty
            if calibrated and policy.ratings.calibrate
            else policy.authored_difficulty(self.profile)
        )

    def result_of(self, attempt: Attempt) -> AttemptScored:
        """A scored attempt's result in full, as last rescored."""
        return self.rescored.get(attempt.attempt_id) or self.attempts.first_result(attempt)

    def void_reason(self, attempt: Attempt) -> str | None:
        """Why a void or a verdict on this challenge makes the attempt void, if one does."""
        if not (self.voids.recorded or self.conduct.raised):
            return None
        attempt_id = attempt.attempt_id
        flags = self.conduct.flags_on(attempt_id)
        for flag in flags:
            if flag.effect == "void" and not self.voids.reinstated_since(attempt_id, flag.decided or flag.raised):
                return f"{flag.rule} was confirmed"
        if not self.voids.recorded:
            return None
        flagged = attempt.exploited or any(flag.effect or flag.status == "confirmed" for flag in flags)
        return self.voids.reason(attempt_id, attempt.version, attempt.time, flagged, attempt.agent_id)

    def wake_by(self, time: datetime) -> None:
        if self.due is None or time < self.due:
            self.due = time


def new_challenge(key: str) -> Challenge:
    return Challenge(key, profile=Profile(challenge_id=key, published=EARLIEST), alerts=Alerts(key))
