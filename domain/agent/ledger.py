"""One agent's attempts, and the rating that the counted ones give."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from sys import intern

from domain.policy.ratings import RatingPolicy
from domain.rating.elo import Estimate, Game, game_of, start, trajectory
from domain.stored import StoredDict, StoredList, stored_dict, stored_list
from domain.views import Standing

AttemptName = tuple[str, str]  # its challenge and its id
_ALWAYS = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_STRIDE = 8  # games between two places from which a refold can begin
_AT_ONCE = 8192
_RECENT = 32  # games. A late attempt among these is merged at once, and a prior allows for any change among them.


def _milestones_in(steps: list[Estimate], played: int) -> list[Estimate]:
    return steps[(-played - 1) % _STRIDE :: _STRIDE]


@dataclass(slots=True)
class Ledger:
    """The counted attempts in the order of the fold.

    A correction, or an attempt far back, waits until `merge`: it moves every later game, which must be folded again.
    """

    games: StoredList[Game] = stored_list(Game, block=64)  # sorted, and without the changes that wait
    # Each attempt's revision, and whether it counts, if that is not (1, True).
    _revised: StoredDict[AttemptName, tuple[int, bool]] = stored_dict(AttemptName, tuple[int, bool])
    # The changes that wait, and the place of the earliest.
    _late: dict[AttemptName, Game] = field(default_factory=dict)
    _withdrawn: set[AttemptName] = field(default_factory=set)
    _first: int | None = None
    # The fold so far: the numbers of the policy that it follows, how many games it covers, and what they give.
    _terms: tuple[float, ...] = ()
    _folded: int = 0
    _estimate: Estimate = (0.0, 0.0, 0.0, 0.0)
    _milestones: StoredList[Estimate] = stored_list(Estimate, block=32)  # at the start, and after every stride
    _ahead: tuple[list[Estimate], Estimate] | None = None  # further milestones, and the end, after a merge
    # A place, and the challenges of the games just before it. They take a tenth of the memory of those games.
    _met: tuple[int, list[str]] = (0, [])

    @property
    def count(self) -> int:
        return len(self.games) - len(self._withdrawn) + len(self._late)

    def latest_challenges(self, count: int) -> list[str]:
        """The challenges of the last games, the waiting changes included."""
        games, (end, known) = len(self.games), self._met
        if self._first is not None:
            changed = self._changed(max(games - count - len(self._withdrawn), 0))
            return [game[1] for game in chain.from_iterable(changed)][-count:]
        if not end - len(known) <= (first := max(games - count, 0)) <= end:
            end, known = first, []
        self._met = games, (known + [intern(game[1]) for game in self.games.between(end, games)])[-count:]
        return self._met[1]

    @property
    def backlog(self) -> int:
        """About how many games would be folded again if the waiting changes were merged."""
        return 0 if self._first is None else len(self.games) - self._first + len(self._late)

    def post(self, standing: Standing) -> None:
        """A standing that is no newer than the one held changes nothing, so a letter can be resent safely."""
        game, games = game_of(standing), self.games
        attempt, counted = game[1:3], standing.status == "counted"
        revision, was_counted = self._revised.get(attempt) or (0, True)
        if revision >= standing.revision:
            return
        self._ahead = None
        if standing.revision > 1 and was_counted and not self._late.pop(attempt, None):
            self._withdraw(game)
        if standing.revision > 1 or not counted:
            self._revised[attempt] = standing.revision, counted
        if counted:
            if standing.revision == 1 and (not (latest := games.recent or games) or latest[-1] < game):
                games.recent.append(game)
            elif games[(place := games.place_for(game)) : place + 1] != [game] or attempt in self._withdrawn:
                self._late[attempt] = game
                self._changes_from(place)
        if standing.revision == 1 and self._first is not None and self.backlog <= _RECENT:
            self.merge()

    def merge(self) -> None:
        """Makes the changes that wait."""
        if self._first is None:
            return
        end = list(chain.from_iterable(self._changed(self._first)))
        self.games.truncate(self._first)
        self.games.extend(end)
        if (stale := self._met[0] - self._first) > 0:
            self._met = self._first, self._met[1][:-stale]
        if self._ahead:
            self._milestones.truncate(self._first // _STRIDE + 1)
            self._milestones.extend(self._ahead[0])
            self._folded, self._estimate = len(self.games), self._ahead[1]
        elif self._first < self._folded:
            self._milestones.truncate(self._first // _STRIDE + 1)
            self._folded, self._estimate = (len(self._milestones) - 1) * _STRIDE, self._milestones[-1]
        self._late, self._withdrawn, self._first, self._ahead = {}, set(), None, None

    def estimate(self, policy: RatingPolicy) -> Estimate:
        """What all the games give, the waiting changes included."""
        if self._first is None:
            return self._fold(policy, len(self.games))
        self._fold(policy, until=self._first)
        folded = self._first // _STRIDE * _STRIDE
        at, milestones = self._milestones[folded // _STRIDE], []
        for games in filter(None, self._changed(folded)):
            steps = trajectory(games, policy, folded, at)
            milestones += _milestones_in(steps, folded)
            at, folded = steps[-1], folded + len(games)
        self._ahead = milestones, at
        return at

    def prior(self, policy: RatingPolicy) -> float | None:
        """The rating held now, if it rests on enough attempts. Changes far back that wait are left out."""
        if self._first is not None and self.backlog <= _RECENT:
            return self.estimate(policy)[0] if self.count >= policy.prior_after else None
        return self._fold(policy, games)[0] if (games := len(self.games)) >= policy.prior_after else None

    def form(self, apart_from: str) -> float | None:
        """The performance rating of the last two games on other challenges. It is noisy, but hardly lags."""
        total = count = 0.0
        for _, challenge_id, _, score, difficulty in self.games.last(2):
            if challenge_id != apart_from:
                total, count = total + (difficulty + 8 * (score - 50)), count + 1
        return total / count if count else None

    def periods(self) -> dict[str, tuple[datetime, datetime]]:
        """The first and last time that it played each challenge. An attempt that does not count may be of any time."""
        periods: dict[str, tuple[datetime, datetime]] = {}
        for time, challenge_id, *_ in chain.from_iterable(self._changed(0)):
            periods[challenge_id] = periods.get(challenge_id, (time,))[0], time
        return periods | {name[0]: _ALWAYS for name, (_, counted) in self._revised.items() if not counted}

    def _fold(self, policy: RatingPolicy, until: int) -> Estimate:
        terms = policy.start, policy.start_deviation, policy.k_min, policy.k_scale, policy.k_offset
        if terms != self._terms:
            self._terms, self._folded, self._estimate, self._ahead = terms, 0, start(policy), None
            self._milestones.truncate(0)
            self._milestones.append(self._estimate)
        while (folded := self._folded) < until:
            end = until if until < folded + _AT_ONCE else folded + _AT_ONCE
            steps = trajectory(self.games.between(folded, end), policy, folded, self._estimate)
            self._milestones.recent += _milestones_in(steps, folded)
            self._folded, self._estimate = folded + len(steps), steps[-1]
        return self._estimate

    def _changed(self, first: int) -> Iterator[list[Game]]:
        """The games from this place on, in parts, with the waiting changes made. Late games before it come first."""
        late, withdrawn = sorted(self._late.values()), self._withdrawn
        ids = {attempt_id for _, attempt_id in withdrawn}  # far quicker to look in
        for games in self.games.parts(first, size=_AT_ONCE):
            among = bisect_right(late, games[-1])
            if withdrawn:
                games = [game for game in games if game[2] not in ids or game[1:3] not in withdrawn]
            yield sorted(games + late[:among]) if among else games
            del late[:among]
        yield late

    def _changes_from(self, place: int) -> None:
        if self._first is None or place < self._first:
            self._first = place

    def _withdraw(self, game: Game) -> None:
        """Takes out the attempt's earlier entry. It has the same time, unless a result has replaced an abandonment."""
        games, attempt = self.games, game[1:3]
        place = games.place_for(game[:3])
        if place == len(games) or games[place][1:3] != attempt:
            place = next((at for at in reversed(range(len(games))) if games[at][1:3] == attempt), -1)
        if place >= 0:
            self._withdrawn.add(attempt)
            self._changes_from(place)
