from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from domain.agent.ledger import Ledger
from domain.policy.ratings import RatingPolicy
from domain.rating.elo import game_of
from domain.views import Standing
from tests.builders import START, plain_elo

postings = st.tuples(
    st.integers(0, 60), st.sampled_from(["counted"] * 3 + ["voided"]), st.integers(0, 100), st.booleans()
)


@given(st.lists(st.lists(postings, max_size=25), max_size=8))
def test_a_refold_from_the_earliest_change_equals_a_fold_from_the_start(batches):
    ledger, policy, latest = Ledger(), RatingPolicy(), {}
    for n in range(0, 120, 2):  # enough that a change among the first must wait
        latest[n] = Standing(f"c{n % 7}", f"a{n}", "ada", "counted", n % 100, 1500, START + timedelta(minutes=n), 1)
        ledger.post(latest[n])
    for batch in batches:
        for n, status, score, late in batch:
            time, revision = START + timedelta(minutes=n + 25 * late), latest[n].revision + 1 if n in latest else 1
            latest[n] = Standing(f"c{n % 7}", f"a{n}", "ada", status, score, 1500, time, revision)
            (ledger.prior if score % 2 else ledger.estimate)(policy)
            ledger.post(latest[n])
        if len(batch) % 2:
            ledger.merge()  # with no estimate since the last change

        games = sorted(game_of(each) for each in latest.values() if each.status == "counted")
        for _ in ("waiting", "merged"):
            assert ledger.estimate(policy)[0] == plain_elo(games)
            assert ledger.count == len(games)
            window = 40 if len(batch) % 3 else 5
            assert ledger.latest_challenges(window) == [game[1] for game in games[-window:]]
            ledger.merge()
            assert list(ledger.games) == games


@given(st.lists(st.integers(0, 3), min_size=1))
def test_revisions_that_are_resent_or_overtaken_leave_the_latest_standing(order):
    terms = [("counted", 40), ("excluded", 40), ("counted", 40), ("counted", 90)]
    revisions = [Standing("c", "a", "ada", *each, 1500, START, number) for number, each in enumerate(terms, 1)]
    ledger = Ledger()
    for index in order:
        ledger.post(revisions[index])

    latest = revisions[max(order)]
    ledger.merge()
    assert list(ledger.games) == ([game_of(latest)] if latest.status == "counted" else [])


def test_a_prior_allows_for_a_correction_among_the_latest_games():
    ledger, policy = Ledger(), RatingPolicy()
    played = [Standing("c", f"a{n}", "ada", "counted", 90, 1500, START + timedelta(minutes=n), 1) for n in range(50)]
    for each in played:
        ledger.post(each)
    ledger.post(replace(played[45], status="voided", revision=2))

    assert ledger.prior(policy) == plain_elo([game_of(each) for each in played if each is not played[45]])
