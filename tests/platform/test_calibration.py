import csv
import gzip
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from statistics import fmean

import pytest

from benchmarks.calibration import coverage, squared_errors
from domain.challenge.facts import DifficultyCalibrated
from domain.messages import PLATFORM, ChallengeUpdate, Letter, Observation, Observed
from domain.platform.decide import PROCESSOR
from domain.platform.facts import DifficultiesFitted
from domain.platform.history import History
from domain.views import Cause
from streams.engine import Shard
from tests.builders import START, Story

ALERTS_ONLY = {"quarantine": {"mode": "manual"}}


def played(story=None, agents=range(30), **scores):
    if story is None:
        story = Story()
        for name in scores:
            story.publish(name, canary=name == "canary")
    for agent in agents:
        for name, score in scores.items():
            story.score(score + agent % 10, f"agent-{agent}", name)
    return story


def difficulties(run):
    return {each.profile.challenge_id: each.matchmaking.difficulty for each in run.report.challenges}


def test_calibration_applies_to_later_attempts_and_keeps_the_authored_mean():
    run = played(easy=75, hard=15).run(ALERTS_ONLY, batch=10)

    found, recorded = difficulties(run), [each["difficulty"] for each in run.standings("hard").values()]
    assert found["hard"] == pytest.approx(1500 + 240, abs=15)  # the odds are 1 to 4
    assert found["hard"] + found["easy"] == pytest.approx(3000, abs=0.2)
    assert (recorded[0], recorded[-1]) == (1500, found["hard"])


def test_the_policy_can_turn_calibration_off():
    run = played(easy=75, hard=15).run({**ALERTS_ONLY, "ratings": {"calibrate": False}}, batch=10)

    assert run.facts(DifficultyCalibrated) == []


def test_fits_grow_rarer_and_a_steady_difficulty_is_not_sent_again():
    run = played(agents=range(600), easy=75, hard=15).run(ALERTS_ONLY, batch=10)

    fits = run.facts(DifficultiesFitted)
    assert 5 < len(fits) < 15
    assert sum(bool(each.moved) for each in fits) < len(fits) / 2


def test_canaries_are_left_out():
    found = difficulties(played(one=45, other=45, canary=0).run(ALERTS_ONLY))

    assert found == {"one": 1500, "other": 1500, "canary": 1500}


def test_voided_attempts_are_left_out():
    story = played(one=45, other=45)
    cutoff = story.now
    played(story, range(30, 90), one=90, other=0)
    dragged = difficulties(story.run(ALERTS_ONLY, batch=10))
    for name in "one", "other":
        story.void(challenge=name, **{"from": cutoff})

    assert dragged["other"] > 1650
    assert difficulties(story.run(ALERTS_ONLY, batch=10))["other"] == pytest.approx(1500, abs=10)


def test_a_disqualified_agent_is_left_out_until_it_is_reinstated():
    story = played(agents=range(4), one=45, other=45)
    for _ in range(30):
        played(story, [99], one=90, other=0)
    before = difficulties(story.run(ALERTS_ONLY))
    story.event("agent.disqualified", agent_id="agent-99", reason="tanks one challenge")
    without = difficulties(story.run(ALERTS_ONLY, batch=1))
    story.event("agent.reinstated", agent_id="agent-99", reason="a mistake")

    assert before["other"] > 1600
    assert without["other"] == pytest.approx(1500, abs=1)
    assert difficulties(story.run(ALERTS_ONLY, batch=1)) == before


def test_a_new_version_starts_from_new_evidence():
    story = played(one=45, other=45, mended=5)
    story.fix("rubric", "mended", keep_scores=True)
    played(story, one=45, other=45, mended=45)

    found = difficulties(story.run(ALERTS_ONLY, batch=10))

    assert found["mended"] == pytest.approx(found["one"], abs=20)


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize("attempts", [5, 20, 150])
def test_rating_intervals_cover_the_true_skill(attempts, graded):
    assert 0.90 <= coverage(attempts, graded, spread=200, agents=600) <= 0.985


def test_predictions_on_swe_bench_have_a_low_brier_score(public_data):
    with gzip.open(public_data / "swebench-verified.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    platform, difficulty, errors = Shard(PROCESSOR), defaultdict(lambda: 1500.0), []

    for agent, results in groupby(rows, key=itemgetter("agent_id")):
        games = [
            (START, row["challenge_id"], agent, float(row["score"]), difficulty[row["challenge_id"]]) for row in results
        ]
        errors += squared_errors(games)
        for time, task, _, score, _ in games:
            update = ChallengeUpdate(task, 1, 1500, False, True, START, [Observation(agent, agent, time, score, True)])
            platform.handle(Letter("platform", PLATFORM, Cause("test", agent, "", time), Observed([update])))
        platform.settle()
        difficulty |= {letter.key: letter.message.difficulty for letter in platform.take().letters}

    assert len(errors) == 67_000
    assert fmean(errors) <= 0.12


def test_the_attempts_that_a_fix_kept_stay_in_calibration_through_a_quarantine_and_its_release():
    story = played(easy=75, hard=15)
    story.fix("rubric", "hard", keep_scores=True)
    story.quarantine("hard")
    story.release("hard")

    history = story.run(ALERTS_ONLY, batch=1).local.shards["platform"].subjects[PLATFORM].history

    versions = [history.versions[index] for index in history.cells(()).challenge]
    assert Counter((each.challenge_id, each.version) for each in versions) == {("easy", 1): 30, ("hard", 1): 30}


@pytest.mark.parametrize("numbered", [True, False])  # as the first observations are, or were in earlier releases
def test_a_later_observation_of_an_attempt_replaces_the_earlier(numbered):
    history = History()
    for score, has_number in (30.0, numbered), (80.0, True):
        seen = [Observation(f"a{n}", "ada", START, score, True, number=n * has_number) for n in range(1, 200)]
        for challenge_id in "one", "other":
            history.record(ChallengeUpdate(challenge_id, 1, 1500, False, True, START, seen))

    assert history.usable(1000, ())["score"].tolist() == [80] * 2 * 199


def test_a_result_takes_the_place_of_its_abandonment_through_later_corrections():
    story = played(agents=range(3), easy=75)
    story.abandon("late", "easy", attempt="slow")
    story.score(40, "other", "easy")
    story.score(20, "late", "easy", attempt="slow")
    story.quarantine("easy")
    story.release("easy")

    history = story.run(ALERTS_ONLY, batch=1).local.shards["platform"].subjects[PLATFORM].history

    assert len(history) == 5 and history.usable(5, ())["score"].tolist()[-2:] == [40, 20]


def test_one_stray_date_moves_no_other_agents_rating():
    def ratings(stray):
        story = played(agents=(), easy=0, hard=0)
        for week in range(30):
            story.wait(weeks=1)
            played(story, range(30), easy=75 - week, hard=15 + week)
            if week == 3:
                story.score(50, "stray", "easy", time=stray)
        return {name: rating for name, rating in story.run(ALERTS_ONLY, batch=10).ratings.items() if name != "stray"}

    assert ratings(stray=START + timedelta(days=700)) == ratings(stray=None)
