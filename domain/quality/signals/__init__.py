"""The quality signals. To add one, write a module like `spread.py`, list it here, and give it a table in the policy."""

from collections.abc import Mapping

from msgspec import Struct

from domain.policy import Policy
from domain.policy.signals import SignalPolicy
from domain.quality.columns import Sample
from domain.quality.evidence import Change
from domain.quality.signals import (
    abandonment,
    component_correlation,
    discrimination,
    distribution,
    exploits,
    freshness,
    iteration_efficiency,
    judge_consistency,
    model_bias,
    solve_rate,
    spread,
    time_use,
)
from domain.quality.signals.base import Signal
from domain.views import Profile, Reading

SIGNALS: dict[str, Signal] = {
    "solve_rate": solve_rate.SIGNAL,
    "distribution": distribution.SIGNAL,
    "discrimination": discrimination.SIGNAL,
    "spread": spread.SIGNAL,
    "abandonment": abandonment.SIGNAL,
    "component_correlation": component_correlation.SIGNAL,
    "exploits": exploits.SIGNAL,
    "time_use": time_use.SIGNAL,
    "iteration_efficiency": iteration_efficiency.SIGNAL,
    "judge_consistency": judge_consistency.SIGNAL,
    "model_bias": model_bias.SIGNAL,
    "freshness": freshness.SIGNAL,
}
NAMES = tuple(SIGNALS)
_WELL_OUT_OF_GREEN, _SLIGHT_LOSS = 65, 3  # as signals' scores


def read_all(
    sample: Sample, policy: Policy, previous: Mapping[str, Reading], rise: Change | None = None
) -> dict[str, Reading]:
    """Reads every signal, with its trend. The previous readings carry the earlier values on which that rests."""
    readings, attempts = {}, len(sample.finished) + sample.unread_results
    for name, table in policy.signals.tables().items():
        readings[name] = SIGNALS[name].read(sample, policy, rise)
        _set_trend(readings[name], previous.get(name), attempts, table)
    return readings


def _set_trend(reading: Reading, previous: Reading | None, attempts: int, rules: SignalPolicy) -> None:
    """Compares a reading with the older of two marks. Live readings are seconds apart, so the last is no baseline."""
    if reading.value is None:
        return
    marks = previous.detail.get("trend_marks", []) if previous else []
    if not marks or abs(attempts - marks[-1]["attempts"]) >= rules.trend_over:
        marks = [*marks[-1:], {"attempts": attempts, "value": reading.value}]
    reading.detail["trend_marks"] = marks
    if marks[0]["attempts"] != attempts:
        change = reading.value - marks[0]["value"]
        reading.trend = "steady" if abs(change) <= rules.steady_within else "rising" if change > 0 else "falling"


def has_worsened(before: Mapping[str, Reading], now: Mapping[str, Reading]) -> bool:
    """Whether a signal is well out of green, and losing score. A slow fault shows so long before it is sure to page."""
    return any(
        "insufficient" not in (it.zone, was.zone) and it.score < min(_WELL_OUT_OF_GREEN, was.score - _SLIGHT_LOSS)
        for name, it in now.items()
        if (was := before.get(name))
    )


class Bands(Struct, frozen=True):
    """A signal's thresholds in its own unit. A red line is None where no value on that side is red by itself."""

    title: str
    unit: str
    green: tuple[float, float]
    red_below: float | None
    red_above: float | None
    related: tuple[str, ...]


def bands(name: str, profile: Profile, policy: Policy) -> Bands:
    """What a chart of this signal shows besides its values."""
    signal = SIGNALS[name]
    band = signal.band(profile, policy)
    below, above = band.red
    return Bands(
        title=signal.title,
        unit=signal.unit,
        green=band.green,
        red_below=below if below > band.scale[0] else None,
        red_above=above if above < band.scale[1] else None,
        related=signal.related,
    )
