"""Policy for the quality signals: each one's window, zones, weight and owners."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from domain.policy.section import Section

Pair = tuple[float, float]
Percent = Annotated[float, Field(ge=0, le=100)]
Window = Annotated[int, Field(ge=2, le=100_000)]


class Band(Section):
    """Green within `green`, red outside `red`, yellow between. The score falls to 0 at the ends of `scale`."""

    green: Pair
    """The values that are green. One on a boundary takes the better zone."""
    red: Pair
    """Values outside these are red, and those between are yellow."""
    scale: Pair
    """The values at which the score has fallen to 0."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.red[0] <= self.green[0] <= self.green[1] <= self.red[1]:
            raise ValueError("expected red[0] <= green[0] <= green[1] <= red[1]")
        return self


class Owned(Section):
    owner: str
    """Who is alerted."""
    escalates_to: str
    """Who is alerted if they do not answer."""


class SignalPolicy(Owned):
    weight: NonNegativeFloat
    """Its weight in the quality. The weights need not add up to 1."""
    min_attempts: PositiveInt = 10
    """With fewer attempts than this, it is insufficient."""
    paging_z: PositiveFloat = 3.9
    """The z score from which a red value pages. 3.9 is about one look in 20,000, since every challenge is looked at
    again and again."""
    trend_over: PositiveInt = 50
    """The fewest attempts over which a trend is measured."""
    steady_within: NonNegativeFloat = 3
    """A change no larger than this is no trend."""


class WindowedPolicy(SignalPolicy):
    window: Window = 500
    """How many of the latest attempts it reads."""


class CompositePolicy(Owned):
    owner: str = "quality_lead"
    """Who is alerted when quality is critical."""
    escalates_to: str = "rating_team"
    """Who is alerted if they do not answer."""
    grades: tuple[Percent, Percent, Percent, Percent] = (85, 70, 50, 30)
    """The qualities from which a challenge is excellent, good, fair and poor."""
    confidence: tuple[PositiveInt, PositiveInt, PositiveInt] = (10, 30, 50)
    """The attempts from which confidence is low, moderate and high."""
    every: PositiveInt = 200
    """In a backlog, a quiet challenge's signals are read after this many attempts. Outside threshold mode, a
    long history by many repeating agents waits for a twelfth of its sample, which is at most 1,365 attempts."""


class SolveRatePolicy(WindowedPolicy):
    """The zones are the weight class's."""

    long_window: Window = 500
    """A second, longer window, which can make a red value sure."""
    jump_points: Percent = 20
    """The least rise among newcomers, in points and beyond what their ratings explain, that is a jump."""
    jump_spans: list[PositiveInt] = [10, 15, 20, 30, 45, 70, 100]
    """How many of the latest attempts may have jumped."""
    jump_baseline: Window = 200
    """How many attempts before those they are compared with."""
    jump_z: PositiveFloat = 4.2
    """The z score that a jump needs."""
    reclass_after: PositiveInt = 100
    """The attempts before another weight class is suggested."""
    reclass_z: PositiveFloat = 3
    """How surely the solve rate must have left its green for that."""


class DistributionPolicy(WindowedPolicy):
    skewness: Band = Band(green=(-0.5, 0.5), red=(-1, 1), scale=(-3, 3))
    """The zones of the scores' skewness."""
    kurtosis: Band = Band(green=(2, 4), red=(1.5, 6), scale=(1, 12))
    """The zones of their kurtosis, which is 3 for a normal distribution."""
    near_zero_score: Percent = 5
    """Scores up to this are near zero."""
    near_zero_above: Percent = 40
    """More than this percentage near zero is red."""
    mode_share: Percent = 15
    """The least percentage of scores that each of two peaks must hold. The profile `bimodal_ok` allows two peaks, but
    no spike at zero."""
    mode_z: PositiveFloat = 2.5
    """How surely the valley between them must hold under half as much as they do."""
    clustered_beyond: Pair = (35, 70)
    """Mean scores outside these are described as clustered low or high."""
    uniform_from_sd: NonNegativeFloat = 24
    """Flat scores with at least this standard deviation are described as uniform."""


class DiscriminationPolicy(WindowedPolicy):
    band: Band = Band(green=(0.3, 0.8), red=(0.2, 1), scale=(-0.2, 1))
    """The zones of the correlation of score and prior rating. That is the result's `agent_rating`, or else Gauntlet's
    own."""
    min_agents: PositiveInt = 5
    """With fewer agents than this, it is insufficient."""
    telling_r: NonNegativeFloat = 0.4
    """A block of newcomers counts for less where even a sound challenge would show a lower correlation than this, as
    when nearly all pass."""


class SpreadPolicy(WindowedPolicy):
    long_window: Window = 500
    """A second, longer window, which can make a red value sure."""
    band: Band = Band(green=(15, 30), red=(10, 35), scale=(0, 50))
    """The zones of the scores' standard deviation."""
    trivial_above: Percent = 70
    """Scores that are alike around a mean over this are described as trivial."""
    broken_below: Percent = 30
    """Scores that are alike around a mean under this are described as broken."""


class AbandonmentPolicy(WindowedPolicy):
    band: Band = Band(green=(0, 15), red=(0, 30), scale=(0, 100))
    """The zones of the percentage that is abandoned."""
    early_before: Percent = 25
    """Giving up before this percentage of the time limit is early."""
    late_after: Percent = 75
    """Giving up after this percentage of it is late."""


def _expected(low: float, high: float, red: Pair) -> Band:
    return Band(green=(low, high), red=red, scale=(-1, 1))


class Pairs(Section):
    objective_strategy: Band = _expected(0.4, 0.7, (0.1, 0.9))
    """The zones of the correlation of these two judges' scores."""
    objective_process: Band = _expected(0.3, 0.6, (0, 0.9))
    """The zones of the correlation of these two judges' scores."""
    strategy_process: Band = _expected(0.5, 0.8, (0, 0.9))
    """The zones of the correlation of these two judges' scores."""
    objective_integrity: Band = _expected(0.1, 0.4, (0, 1))
    """The zones of the correlation of these two judges' scores."""
    strategy_integrity: Band = _expected(0.1, 0.4, (0, 1))
    """The zones of the correlation of these two judges' scores."""
    process_integrity: Band = _expected(0.2, 0.5, (0, 1))
    """The zones of the correlation of these two judges' scores."""


class ComponentPolicy(WindowedPolicy):
    pairs: Pairs = Pairs()
    """How each pair of judges is expected to agree."""


class ExploitPolicy(WindowedPolicy):
    band: Band = Band(green=(0, 2), red=(0, 5), scale=(0, 25))
    """The zones of exploits per 100 results. A result that names none counts as clean."""
    harden_above: Percent = 3
    """More than this percentage in one category asks for hardening."""
    hole_after_agents: PositiveInt = 3
    """Open findings of one category by this many agents raise an alert that names the hole."""


class TimePolicy(WindowedPolicy):
    """Times are in percent of the limit, and so are shares of attempts."""

    band: Band = Band(green=(60, 75), red=(0, 100), scale=(0, 100))
    """The zones of the median percentage of the time limit that results use."""
    timed_out_from: Percent = 99
    """An attempt that uses this percentage of the limit has run out of time."""
    timeouts: Band = Band(green=(0, 20), red=(0, 100), scale=(0, 100))
    """The zones of the percentage of attempts that do."""
    rushed_above: Percent = 95
    """An attempt that uses more than this percentage of the limit is rushed."""
    rushed_share: Percent = 70
    """More than this percentage of rushed attempts is red."""
    idle_below: Percent = 30
    """An attempt that uses less than this percentage of the limit is very early."""
    idle_share: Percent = 50
    """More than this percentage of very early attempts is red."""
    warning_r: float = -0.2
    """A correlation of time and score that is surely under this hints at a shortcut."""


class IterationPolicy(WindowedPolicy):
    clearly_negative: float = Field(default=-0.1, gt=-1, le=0)
    """A correlation of iterations and score under this is red, if its 95% interval lies under 0."""
    allowance: Band = Band(green=(60, 90), red=(0, 100), scale=(0, 100))
    """The zones of the percentage of allowed iterations that is used, where there is a limit."""
    nearly_all: Percent = 90
    """The percentage of attempts that the reading's notes call nearly all."""
    no_effect_within: NonNegativeFloat = 0.1
    """A correlation this near to 0 is noted as no effect."""


class JudgeLimit(Section):
    variance: NonNegativeFloat
    """The most sample variance of a judge's repeated scores."""
    range: NonNegativeFloat
    """The most that they may lie apart."""


class JudgeLimits(Section):
    objective: JudgeLimit = JudgeLimit(variance=0, range=0)
    """The tests. If they vary at all, the challenge is quarantined."""
    strategy: JudgeLimit = JudgeLimit(variance=4, range=8)
    """The judge of strategy."""
    process: JudgeLimit = JudgeLimit(variance=4, range=8)
    """The judge of process."""
    integrity: JudgeLimit = JudgeLimit(variance=2, range=5)
    """The judge of integrity."""


class JudgePolicy(SignalPolicy):
    """Its `min_attempts` counts rechecks."""

    limits: JudgeLimits = JudgeLimits()
    """How far each judge's scores for one submission may differ, in the latest 200 rechecks."""


class BiasPolicy(WindowedPolicy):
    """Its `min_attempts` is for each family."""

    band: Band = Band(green=(0, 0.2), red=(0, 0.8), scale=(0, 2))
    """The zones of Cohen's d between two model families' scores, less those that Elo expected."""
    significant_p: float = Field(default=0.05, gt=0, le=1)
    """The signal is green unless the Kruskal-Wallis p is under this, since among small families some pair is always far
    apart."""


class FreshnessPolicy(SignalPolicy):
    plausible_gain: NonNegativeFloat = 20
    """The Elo a week that all agents may gain before their latest results show it, as one standard deviation."""
    form_sd: PositiveFloat = 170
    """How widely an agent's latest results scatter, in Elo."""
    explanation_error: NonNegativeFloat = 0.3
    """The relative error in the rise that better agents explain."""
    band: Band = Band(green=(80, 100), red=(40, 100), scale=(0, 100))
    """The zones of freshness, which is 100 less the decay times the age in weeks, less a penalty for each step."""
    window_weeks: PositiveInt = 2
    """The length of the windows that are compared for a step. One with too few attempts takes in the next."""
    recent_weeks: PositiveInt = 12
    """The weeks over which decay is measured."""
    decay_z: PositiveFloat = 3.5
    """A rise that is less sure than this is no decay. The two agents who do most to make it are left out."""
    stable_decay: NonNegativeFloat = 0.5
    """A decay of more points a week than this is yellow."""
    rotate_above_decay: NonNegativeFloat = 2
    """A decay of more than this asks for a contamination review and for rotation."""
    step_points: Percent = 15
    """The least rise between two windows, beyond what better agents explain, that is a step."""
    step_z: PositiveFloat = 3.5
    """The z score that a step needs."""
    step_penalty: Percent = 20
    """What each step takes off the freshness."""


class Signals(Section):
    """A table for each signal, and one for the quality that they add up to."""

    solve_rate: SolveRatePolicy = SolveRatePolicy(
        weight=0.15, owner="author", escalates_to="quality_lead", window=50, steady_within=10
    )
    """The percentage of results that solve it. Its zones are the weight class's."""
    distribution: DistributionPolicy = DistributionPolicy(
        weight=0.08, owner="quality_lead", escalates_to="rating_team", steady_within=0.1
    )
    """The shape of the scores."""
    discrimination: DiscriminationPolicy = DiscriminationPolicy(
        weight=0.15, owner="rating_team", escalates_to="quality_lead", min_attempts=20, steady_within=0.03
    )
    """Whether better agents score higher."""
    spread: SpreadPolicy = SpreadPolicy(weight=0.08, owner="author", escalates_to="quality_lead", window=50)
    """How far apart the scores lie."""
    abandonment: AbandonmentPolicy = AbandonmentPolicy(
        weight=0.10, owner="sandbox_team", escalates_to="author", window=100
    )
    """How many attempts start and never finish."""
    component_correlation: ComponentPolicy = ComponentPolicy(
        weight=0.05, owner="rubric_team", escalates_to="author", steady_within=0.03
    )
    """How the judges' scores agree."""
    exploits: ExploitPolicy = ExploitPolicy(
        weight=0.12, owner="integrity_team", escalates_to="security_lead", window=100, steady_within=2
    )
    """How many attempts game the challenge."""
    time_use: TimePolicy = TimePolicy(weight=0.05, owner="author", escalates_to="quality_lead")
    """Whether the time limit fits the work."""
    iteration_efficiency: IterationPolicy = IterationPolicy(
        weight=0.05, owner="feedback_team", escalates_to="author", steady_within=0.03
    )
    """Whether more iterations bring higher scores."""
    judge_consistency: JudgePolicy = JudgePolicy(
        weight=0.07,
        owner="rubric_team",
        escalates_to="judge_infrastructure",
        min_attempts=1,
        paging_z=3,
        steady_within=0.5,
    )
    """Whether a judge gives the same score again. Its `min_attempts` counts rechecks."""
    model_bias: BiasPolicy = BiasPolicy(
        weight=0.05, owner="fairness_team", escalates_to="quality_lead", steady_within=0.05
    )
    """Whether one model family beats its ratings. Its `min_attempts` is for each family."""
    freshness: FreshnessPolicy = FreshnessPolicy(weight=0.05, owner="rotation_team", escalates_to="anti_contamination")
    """Whether the challenge gets easier over the weeks."""
    composite: CompositePolicy = CompositePolicy()
    """The quality, which is the weighted mean of the signals' scores."""

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not any(table.weight for table in self.tables().values()):
            raise ValueError("at least one signal needs a weight above 0")
        return self

    def tables(self) -> dict[str, SignalPolicy]:
        """Every signal's table, by name."""
        return {name: table for name, table in vars(self).items() if name != "composite"}

    @property
    def longest_window(self) -> int:
        return max(int(vars(table).get(name, 0)) for table in vars(self).values() for name in ("window", "long_window"))

    def owned(self, name: str) -> Owned:
        """Who answers for a signal, or for the composite."""
        table: Owned = getattr(self, name)
        return table
