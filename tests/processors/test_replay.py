"""A shard folded from its journal must go on exactly as the one that wrote it."""

import json

import pytest

from domain.challenge.facts import PriorRecorded
from domain.cloudevents import serialise
from domain.messages import Letter
from gauntlet.simulator import Plan, Season
from integrations.importers.batch import set_clocks
from streams import local
from streams.engine import Shard
from streams.journal import decode_entry, encode_entry
from streams.kafka.drain import MAX_HOPS
from streams.local import LocalRun
from streams.topology import PROCESSORS, route
from tests.builders import MANUAL, NOW, SECRET, Run

PLANTED = ["contamination", "broken_sandbox", "exploit_vector", "outage", "sandbox_escape", "family_streak"]


@pytest.fixture(scope="module")
def events():
    events = list(Season(Plan(seed=3, challenges=14, agents=120, attempts=1600, plant=PLANTED, canaries=1)).events())
    set_clocks(events, NOW)
    return events


def journal_of(events, restart_at=()):
    stored = {name: [] for name in PROCESSORS}
    run = LocalRun(journal=lambda name, entries: stored[name].extend(encode_entry(each, name) for each in entries))
    for line, event in enumerate(events):
        run.send(event, str(line))
        if line % 500 == 499:
            run.settle()
        if line in restart_at:
            for name, processor in PROCESSORS.items():
                run.shards[name] = Shard(processor)
                for value in stored[name]:
                    run.shards[name].fold(decode_entry(value))
            run.settle()
    run.finish()
    return stored


def test_a_restart_changes_no_later_decision(events):
    def decisions(stored):
        """Running sums depend, in their last digits, on how often they were read."""
        entries = (
            json.loads(value, parse_float=lambda it: round(float(it), 6)) for it in stored.values() for value in it
        )
        found = {(entry["source"], entry["id"]): entry["data"] for entry in entries}
        for fact in found.values():
            fact.get("bulletins", []).sort()  # the challenges of one batch come in no particular order
        return found

    unbroken = decisions(journal_of(events))

    assert decisions(journal_of(events, (999, 1999, 2499))) == unbroken
    assert any(each["_type"] == "gauntlet.challenge.calibrated" for each in unbroken.values())


def test_the_same_events_give_the_same_journal_byte_for_byte(events):
    assert journal_of(events) == journal_of(events)


def test_taking_letters_in_runs_gives_the_ratings_and_priors_of_taking_them_one_by_one(events, monkeypatch):
    def outcome():
        run = Run(map(serialise, events), MANUAL)
        return run.ratings, {each.attempt_id: each for each in run.facts(PriorRecorded)}

    in_runs = outcome()
    monkeypatch.setattr(local, "_OF_ATTEMPTS", ())

    assert in_runs[1]
    assert outcome() == in_runs


def test_every_chain_of_letters_ends_within_the_hops_that_a_sender_waits_for(events):
    shards = {name: Shard(processor, SECRET) for name, processor in PROCESSORS.items()}
    longest = 0
    for start in range(0, len(events), 40):
        letters: list[Letter] = [each for event in events[start : start + 40] for each in route(event, event.id)]
        hops = 1  # the intake
        while letters:
            hops += 1
            for letter in letters:
                shards[letter.to].handle(letter)
            for shard in shards.values():
                shard.settle()
            letters = [letter for shard in shards.values() for letter in shard.take().letters]
        longest = max(longest, hops)

    assert 4 <= longest < MAX_HOPS
