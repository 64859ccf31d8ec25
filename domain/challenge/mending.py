"""Brings agents' ledgers back into agreement with a challenge, after Kafka has lost some of what passed between."""

from msgspec.structs import replace

from domain.challenge.standing import announce
from domain.challenge.state import Challenge
from domain.events import LedgerMendRequested
from domain.messages import Restated, Send
from domain.processor import Context, Decisions
from domain.views import Cause, Standing


def mend(challenge: Challenge, order: LedgerMendRequested, cause: Cause, context: Context) -> Decisions:
    """Announces each standing again, at a revision that the ledger will take. It changes no ruling.

    An entry for which the challenge has no result is taken out of its ledger.
    """
    for entry in order.entries:
        attempt = challenge.attempts.get(entry.attempt_id)
        if attempt and (standing := attempt.standing) and standing.agent_id == entry.agent_id:
            revision = max(standing.revision, entry.revision) + 1
            yield from announce(challenge, [(attempt, replace(standing, revision=revision))])
        else:
            ids, reason = (challenge.key, entry.attempt_id, entry.agent_id), "its challenge has no record of it"
            void = Standing(*ids, "voided", 0, 0, entry.time, entry.revision + 1, reason)
            yield Send("agent", entry.agent_id, Restated([void]))
