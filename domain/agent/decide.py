"""The agent processor: one agent's Elo ledger, its conduct across challenges, and the choices on its tickets.

Ledger entries are decided one by one. The rating is derived from them once a batch, or less often while attempts
keep arriving far out of order.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from domain import draws
from domain.agent.conduct import HANDLERS as CONDUCT_HANDLERS
from domain.agent.conduct import AgentConduct, extend_voids
from domain.agent.effects import Unpublished
from domain.agent.facts import (
    AgentConductFact,
    ChoicesDealt,
    DisqualificationSet,
    GamingNoted,
    LedgerPosted,
    RatingChanged,
)
from domain.agent.ledger import Ledger
from domain.agent.streak import Mark, Streaks
from domain.errors import Refusal
from domain.events import AgentDisqualified, AgentReinstated
from domain.facts import Fact
from domain.messages import (
    EVERYONE,
    AdoptPolicy,
    Disqualification,
    Gaming,
    Post,
    Prior,
    Refresh,
    Republish,
    Restated,
    Send,
    Suspected,
    Tick,
    TicketDraft,
)
from domain.policy.ratings import RatingPolicy
from domain.processor import Context, Decisions, Deferred, Handler, Processor, Subject, ignore
from domain.rating.elo import interval
from domain.rating.gaming import is_provisional
from domain.views import Cause, Rating, Standing

# An attempt that arrives late makes every later one be folded again. To keep the cost linear, each new attempt pays
# for a few steps of that, and a long refold waits for the next refresh while much is unpaid.
_STEPS_PER_ATTEMPT = 2
_LONG_REFOLD = 1000
# After a correction, a refold of more games than this is a step of its own, in which it meets later corrections.
_LONG_REPAIR = 500
_GAMES_PER_CORRECTION = 2  # while corrections keep coming, a long refold waits until it costs no more than this
_GAMES_PER_ATTEMPT = 20  # as much work to fold as one attempt is to restate
# In a flood of corrections, each pays for so many steps of refolding. While more than the limit is unpaid, their
# effects are not measured one by one, and a long refold waits for the next refresh.
_STEPS_PER_CORRECTION, _UNPAID_REPAIRS_LIMIT = 50, 25_000


@dataclass(slots=True)
class Agent(Subject):
    ledger: Ledger = field(default_factory=Ledger)
    disqualified: bool = False
    published: Rating | None = None
    streaks: Streaks = field(default_factory=Streaks)
    conduct: AgentConduct = field(default_factory=AgentConduct)
    dealt: dict[int, Counter[str]] = field(default_factory=dict)
    gaming: bool = False  # the platform sees it farming, or abandoning selectively
    unpublished: Unpublished = field(default_factory=Unpublished)
    unpaid_steps: int = 0  # of refolds for late attempts
    unpaid_repairs: int = 0  # likewise, for corrections

    @property
    def is_flooded(self) -> bool:
        return self.unpaid_repairs > _UNPAID_REPAIRS_LIMIT


def mark_of(standing: Standing, score: float) -> Mark:
    return standing.time, standing.challenge_id, standing.attempt_id, score


def evolve(agent: Agent, fact: Fact, cause: Cause) -> None:
    ledger, unpublished = agent.ledger, agent.unpublished
    if type(fact) is LedgerPosted:
        if fact.rating_before is not None:
            unpublished.begin_span(fact.rating_before, ledger.backlog)
            agent.unpaid_repairs += ledger.backlog
            ledger.merge()
        ledger.post(fact.standing)
        agent.conduct.results += fact.standing.revision == 1
        if fact.streak:
            agent.streaks.add(fact.streak[0], mark_of(fact.standing, fact.streak[1]))
        if fact.standing.revision == 1:
            unpublished.add_attempt(cause)
        else:
            unpublished.add_correction(cause)
            agent.unpaid_repairs = max(agent.unpaid_repairs - _STEPS_PER_CORRECTION, 0)
        if unpublished.corrections:
            agent.stale = ledger.backlog > _LONG_REPAIR
        elif agent.unpaid_steps > 0:
            agent.unpaid_steps -= _STEPS_PER_ATTEMPT
            agent.stale = min(agent.unpaid_steps, ledger.backlog) > _LONG_REFOLD
    elif type(fact) is RatingChanged:
        agent.unpaid_steps = max(agent.unpaid_steps, ledger.backlog)
        if agent.is_flooded and agent.stale and not unpublished.is_full:  # a refresh, so there is time to spare
            agent.unpaid_repairs = 0
        elif unpublished.corrections:
            agent.unpaid_repairs += ledger.backlog
        ledger.merge()
        agent.published, agent.unpublished, agent.stale = fact.rating, Unpublished(), False
    elif type(fact) is DisqualificationSet:
        agent.disqualified, agent.stale = fact.disqualified, False
        unpublished.add_cause(cause)
    elif type(fact) is GamingNoted:
        agent.gaming = fact.ongoing
    elif type(fact) is ChoicesDealt:
        for name, choice in fact.choices.items():
            agent.dealt.setdefault(fact.decks[name], Counter())[choice] += 1
    elif isinstance(fact, AgentConductFact):
        agent.conduct.evolve(fact, cause)


def rating_of(agent: Agent, policy: RatingPolicy) -> Rating:
    """The rating that the agent's ledger gives."""
    ledger = agent.ledger
    estimate = ledger.estimate(policy)
    provisional = agent.gaming or is_provisional(ledger.count, ledger.latest_challenges(policy.gaming.window), policy)
    return Rating(agent.key, estimate[0], *interval(estimate), ledger.count, provisional, agent.disqualified)


def settle(agent: Agent, _: list[Deferred], cause: Cause, context: Context) -> Decisions:
    if not agent.stale:
        yield from _publish(agent, None, cause, context)


def prepare(agent: Agent, context: Context) -> Iterator[object]:
    yield agent.ledger.prior(context.policy.ratings)


def _publish(agent: Agent, news: object, cause: Cause, context: Context) -> Decisions:
    policy, unpublished = context.policy.ratings, agent.unpublished
    rating, causes = rating_of(agent, policy), unpublished.causes()
    if causes or (agent.published and rating != agent.published):  # with no cause of its own, this message moved it
        before = agent.published.rating if agent.published else policy.start
        effects = unpublished.effects(before, rating.rating, cause if type(news) is AdoptPolicy else None)
        yield RatingChanged(rating, rating.rating - before, causes or [cause], unpublished.total_corrections, effects)


def _post(agent: Agent, post: Post, cause: Cause, context: Context) -> Decisions:
    standing, policy, unpublished = post.standing, context.policy.ratings, agent.unpublished
    if unpublished.corrections and unpublished.is_full:
        yield from _publish(agent, None, cause, context)
        unpublished = agent.unpublished
    prior = agent.ledger.prior(policy) if post.wants_prior else None
    correction = cause if standing.revision > 1 else None
    measured = (correction or unpublished.spans) and not agent.is_flooded and unpublished.wants_span(correction)
    was_queued = agent.stale and bool(unpublished.corrections) and not agent.is_flooded
    yield LedgerPosted(standing, post.streak, agent.ledger.estimate(policy)[0] if measured else None)
    if agent.stale and unpublished.corrections and not was_queued and not agent.is_flooded:
        yield _republish_later(agent)
    if prior is not None:
        form = agent.ledger.form(apart_from=standing.challenge_id)
        yield Send("challenge", standing.challenge_id, Prior(standing.attempt_id, prior, form))
    if agent.conduct.voids:
        yield from extend_voids(agent.conduct, standing)
    if post.streak:
        yield from _flag_streak(agent, standing, *post.streak, context)


def _post_restated(agent: Agent, restated: Restated, cause: Cause, context: Context) -> Decisions:
    for standing in restated.standings:
        yield from _post(agent, Post(standing), cause, context)


def _republish(agent: Agent, step: Republish, cause: Cause, context: Context) -> Decisions:
    """Publishes after corrections far back. It waits while more keep coming, until they are worth the refold."""
    corrections = agent.unpublished.total_corrections
    if step.corrections < corrections < agent.ledger.backlog // _GAMES_PER_CORRECTION:
        yield _republish_later(agent)
    else:
        yield from _publish(agent, step, cause, context)


def _republish_later(agent: Agent) -> Send:
    step = Republish(agent.ledger.backlog // _GAMES_PER_ATTEMPT, agent.unpublished.total_corrections)
    return Send("agent", agent.key, step)


def _flag_streak(agent: Agent, standing: Standing, family: str, score: float, context: Context) -> Decisions:
    policy = context.policy.integrity
    if run := agent.streaks.completed_by(family, mark_of(standing, score), policy):
        summary = f"over {policy.streak_above:g} on {len(run)} attempts in a row in the family {family}"
        attempts = [{"challenge_id": each[1], "attempt_id": each[2], "score": each[3]} for each in run]
        evidence = {"template_family": family, "attempts": attempts}
        yield Send("challenge", run[-1][1], Suspected("family_streak", agent.key, run[-1][2], summary, evidence))


def _disqualify(agent: Agent, order: AgentDisqualified | AgentReinstated, cause: Cause, context: Context) -> Decisions:
    disqualified = isinstance(order, AgentDisqualified)
    if agent.disqualified == disqualified:
        raise Refusal("the agent is already disqualified" if disqualified else "the agent is not disqualified")
    yield DisqualificationSet(disqualified, order.reason)
    yield Send("challenge", EVERYONE, Disqualification(agent.key, disqualified))
    yield Send("platform", EVERYONE, Disqualification(agent.key, disqualified))


def _note_gaming(agent: Agent, news: Gaming, cause: Cause, context: Context) -> Decisions:
    yield GamingNoted(news.ongoing)


def _deal(agent: Agent, draft: TicketDraft, cause: Cause, context: Context) -> Decisions:
    """A draft that goes back with no choices is refused by its challenge."""
    policy, secret = context.policy.tickets, context.ticket_secret
    choices = {}
    if secret and not agent.disqualified:
        lists = {**policy.lists, **draft.lists}
        decks = {name: draws.deck_of(name, options) for name, options in lists.items()}
        for name, options in lists.items():
            choices[name] = draws.pick(draft, name, options, agent.dealt.get(decks[name], {}), policy.balance, secret)
        yield ChoicesDealt(draft.challenge_id, draft.attempt_id, choices, decks)
    yield Send("challenge", draft.challenge_id, replace(draft, lists={}, choices=choices))


HANDLERS: dict[type, Handler[Agent]] = {
    Post: _post,
    Restated: _post_restated,
    TicketDraft: _deal,
    AgentDisqualified: _disqualify,
    AgentReinstated: _disqualify,
    Gaming: _note_gaming,
    AdoptPolicy: _publish,
    Refresh: _publish,
    Republish: _republish,
    Tick: ignore,  # an agent has no deadlines
    **CONDUCT_HANDLERS,
}
PROCESSOR = Processor("agent", Agent, HANDLERS, evolve, settle, prepare=prepare)
