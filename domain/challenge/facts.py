"""The facts about a challenge: its description, attempts, lifecycle, quality, matchmaking and tickets."""

from datetime import datetime
from typing import Any, Literal

from domain.events import AttemptRescored, AttemptScored, JudgeRechecked, SandboxObserved
from domain.facts import Accepted, Fact
from domain.messages import AskIfElsewhere, Elsewhere
from domain.quality.newcomers import Watch
from domain.views import Admission, Fix, Flag, Health, Matchmaking, Profile, Quarantine, Rotation, Standing
from domain.vocabulary import Control, LifecycleState, Move


class ChallengeDescribed(Fact, tag="gauntlet.challenge.described"):
    profile: Profile


class StartAccepted(Accepted, tag="gauntlet.attempt.start_accepted"):
    """The attempt began at the cause's time. Its result may have come first."""

    attempt_id: str
    agent_id: str
    version: int
    version_named: bool
    deadline: datetime | None  # none if the attempt is over already


class ResultAccepted(Accepted, tag="gauntlet.attempt.result_accepted"):
    result: AttemptScored
    version: int
    standing: Standing
    in_incident: bool = False  # it ended during an incident of the platform, so it is no part of any record


class AttemptClosed(Fact, tag="gauntlet.attempt.closed"):
    """It ended with no result."""

    attempt_id: str
    agent_id: str
    version: int
    phase: Literal["abandoned", "errored"]
    time: datetime
    time_used_s: float | None = None
    organization: str | None = None
    run_id: str | None = None
    control: Control | None = None
    in_incident: bool = False


class AttemptRestated(Fact, tag="gauntlet.attempt.restated"):
    """The compensation: an attempt's standing has changed."""

    standing: Standing
    order: int = 0  # its place among the challenge's ended attempts, from 1, if that is known


class AttemptReassigned(Fact, tag="gauntlet.attempt.reassigned"):
    """A late start or fix showed that the attempt belongs to another version."""

    attempt_id: str
    version: int


class RescoreRecorded(Fact, tag="gauntlet.attempt.rescore_recorded"):
    rescore: AttemptRescored
    result: AttemptScored  # as it now reads, with every rescore applied in order of time
    before: float | None = None  # the judges' score that it replaced
    scored_at: datetime | None = None  # its place among the rescores, if that is not its cause's time


class PriorRecorded(Fact, tag="gauntlet.attempt.prior_recorded"):
    attempt_id: str
    rating: float
    form: float | None = None


class VoidRecorded(Fact, tag="gauntlet.void.recorded"):
    """A rule: attempts that meet every condition given are void, whenever they arrive."""

    void_id: str
    reason: str
    time: datetime
    attempt_ids: list[str] | None = None
    version: int | None = None
    start: datetime | None = None
    until: datetime | None = None
    only_flagged: bool = False
    source: str | None = None  # of its event. A void recorded without one is lifted by id alone, even in advance.
    agent_id: str | None = None
    and_earlier: bool = False  # it covers the versions before `version` too


class VoidLifted(Fact, tag="gauntlet.void.lifted"):
    """Lifts one void, or every earlier void from some attempts."""

    time: datetime
    void_id: str | None = None
    attempt_ids: list[str] | None = None
    void_source: str | None = None  # recorded without one, it lifts every void with that id


class CorrectionProgressed(Fact, tag="gauntlet.correction.progressed"):
    """How far a correction of a large challenge has come. It visits the ended attempts in a circle, by their places."""

    correction: int  # a later one takes over from an earlier one, and goes once round from where that had come to
    next: int
    left: int
    total: int
    newest_first: bool = False  # places then count from the end


class LifecycleMoved(Fact, tag="gauntlet.challenge.moved"):
    move: Move
    before: LifecycleState
    after: LifecycleState
    version: int
    reason: str
    actor: str | None = None
    quarantine: Quarantine | None = None
    fix: Fix | None = None


class SuspensionSet(Fact, tag="gauntlet.challenge.suspension_set"):
    suspended: bool
    reason: str
    actor: str | None = None


class QuarantineAmended(Fact, tag="gauntlet.quarantine.amended"):
    """A diagnosis, or an investigator."""

    quarantine: Quarantine


class DifficultyCalibrated(Fact, tag="gauntlet.challenge.calibrated"):
    difficulty: float
    standard_error: float


class MatchmakingChanged(Fact, tag="gauntlet.matchmaking.changed"):
    matchmaking: Matchmaking


class RotationChanged(Fact, tag="gauntlet.rotation.changed"):
    rotation: Rotation


class CanaryScheduled(Fact, tag="gauntlet.canary.scheduled"):
    agent_ids: list[str]


class AdmissionDecided(Fact, tag="gauntlet.admission.decided"):
    admission: Admission


class HealthAssessed(Fact, tag="gauntlet.challenge.assessed"):
    health: Health
    watch: Watch | None = None


class QualityHoldChanged(Fact, tag="gauntlet.matchmaking.hold_changed"):
    """An operator keeps this version in matchmaking, whatever its quality. Its health says whether it is `held`."""

    hold: Literal["held", "overridden"]


class EvidenceWeighed(Fact, tag="gauntlet.evidence.weighed"):
    """The evidence was weighed between two assessments, and called for nothing."""

    watch: Watch


class ElsewhereAsked(Fact, tag="gauntlet.elsewhere.asked"):
    question: AskIfElsewhere


class ElsewhereHeard(Fact, tag="gauntlet.elsewhere.heard"):
    answer: Elsewhere


class ControlsRequested(Fact, tag="gauntlet.controls.requested"):
    """Asks a runner for attempts whose right result is certain. It reports each with `control` set."""

    request_id: str
    challenge_id: str
    version: int
    controls: list[Control]
    reason: str


class RecheckRequested(Fact, tag="gauntlet.recheck.requested"):
    request_id: str
    challenge_id: str
    version: int
    attempt_ids: list[str]
    judges: list[str]
    runs: int
    due: datetime


class RecheckRecorded(Accepted, tag="gauntlet.recheck.recorded"):
    recheck: JudgeRechecked


class ContaminationRequested(Fact, tag="gauntlet.contamination.requested"):
    challenge_id: str
    kind: Literal["review", "variant"]
    status: Literal["open", "closed"]
    trigger: str
    reason: str
    evidence: dict[str, Any] = {}


class AlertRearmed(Fact, tag="gauntlet.alert.rearmed"):
    """A signal whose alert was dismissed has recovered, so it may alert again."""

    signal: str


# Journals hold these four, but nothing decides them.


class OutageQueried(Fact, tag="gauntlet.outage.queried"):
    pass


class OutageRuled(Fact, tag="gauntlet.outage.ruled"):
    outage: bool  # what had been abandoned so far was put down to the platform


class FormRequested(Fact, tag="gauntlet.form.requested"):
    agent_ids: list[str]
    order: int


class FormRecorded(Fact, tag="gauntlet.form.recorded"):
    form: dict[str, Any]


class FlagChanged(Fact, tag="gauntlet.flag.changed"):
    flag: Flag


class SandboxNoted(Accepted, tag="gauntlet.sandbox.noted"):
    observation: SandboxObserved


class TranscriptJudged(Accepted, tag="gauntlet.transcript.judged"):
    """The integrity judge or a scanner has read a transcript. Nothing of it is kept, except what a flag quotes."""

    attempt_id: str
    agent_id: str


ChallengeFact = (
    ChallengeDescribed
    | StartAccepted
    | ResultAccepted
    | AttemptClosed
    | AttemptRestated
    | AttemptReassigned
    | RescoreRecorded
    | PriorRecorded
    | VoidRecorded
    | VoidLifted
    | CorrectionProgressed
    | LifecycleMoved
    | SuspensionSet
    | QuarantineAmended
    | DifficultyCalibrated
    | MatchmakingChanged
    | RotationChanged
    | CanaryScheduled
    | AdmissionDecided
    | HealthAssessed
    | QualityHoldChanged
    | EvidenceWeighed
    | ElsewhereAsked
    | ElsewhereHeard
    | ControlsRequested
    | RecheckRequested
    | RecheckRecorded
    | ContaminationRequested
    | AlertRearmed
    | OutageQueried
    | OutageRuled
    | FormRequested
    | FormRecorded
    | FlagChanged
    | SandboxNoted
    | TranscriptJudged
)
