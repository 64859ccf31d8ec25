"""An endless seeded stream of results, quarantines, releases, voids, fixes, duplicates and rubbish."""

import json
import random
import threading
import time
from collections import deque
from datetime import UTC, datetime, timedelta
from itertools import count

from tests.faults import outsider

START = datetime(2026, 1, 1, tzinfo=UTC)
# With a short linger, librdkafka spins on half a core while it waits for brokers that flush.
_PRODUCING = {"reconnect.backoff.max.ms": 500, "linger.ms": 250}


def workload(seed, challenges, agents=300, command_every=150, is_failing=lambda: False):
    """Yields keys and values. Times are whole seconds, so they sort as text. While it `is_failing`, all score 0."""
    rng, numbers = random.Random(seed), count()
    names, recent = [f"c{n}" for n in range(challenges)], deque(maxlen=500)
    attempts, quarantined = {name: [] for name in names}, set()

    def event(kind, challenge, /, **data):
        time = START + timedelta(seconds=(number := next(numbers)))
        envelope = {"specversion": "1.0", "id": f"e{number}", "source": "faults", "type": f"gauntlet.{kind}"}
        value = envelope | {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ"), "data": {"challenge_id": challenge, **data}}
        return challenge.encode(), json.dumps(value).encode()

    def command(name):
        if (choice := rng.random()) < 0.4 and attempts[name]:
            return event("attempt.voided", name, reason="a fault", attempt_ids=[rng.choice(attempts[name])])
        if choice < 0.5:
            quarantined.discard(name)
            return event("challenge.fix_applied", name, reason="mended", kind="content")
        quarantined.symmetric_difference_update({name})
        return event(f"challenge.{'quarantine' if name in quarantined else 'release'}_requested", name, reason="why")

    for name in names:
        yield event("challenge.published", name, difficulty=rng.randrange(1200, 1900))
    while True:
        name, choice = rng.choice(names), rng.random()
        if choice < 0.005:
            yield name.encode(), b"{" + rng.randbytes(20)
        elif choice < 0.03 and recent:
            yield rng.choice(recent)
        elif rng.randrange(command_every) == 0:
            yield from [command(name)] * rng.choice((1, 2))
        else:
            attempts[name].append(attempt := f"a{len(attempts[name])}")
            agent, score = f"bot-{rng.randrange(agents)}", rng.randrange(101) * (not is_failing())
            recent.append(event("attempt.scored", name, attempt_id=attempt, agent_id=agent, score=score))
            yield recent[-1]


class Sender:
    """Sends the stream in the background at a steady rate, through whatever happens to the brokers.

    After `events` it only trickles, so that a slow machine is not buried under the backlog of its own slowness.
    """

    def __init__(self, settings, stream, rate, events):
        self.sent, self.acknowledged, self._events = 0, {}, events
        self._has_happened = lambda: True
        self._topic, self._stream, self._rate = f"{settings.topic_prefix}.events", stream, rate
        self._producer = outsider.producer(settings, **_PRODUCING)
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def hurry(self, until):
        """Keeps to the full rate until something has happened that takes traffic to bring about."""
        self._has_happened = until

    def finish(self, send_the_rest=True):
        """Stops, and waits until Kafka has all that was sent. First it may send what is left of its events at once."""
        self.stop()
        self._send(self._events - self.sent if send_the_rest else 0)
        self._producer.flush(120)

    def _run(self):
        began = time.monotonic()
        while not self._stopping.wait(0.1):
            if self._has_happened():
                self._has_happened, least = lambda: True, 2
            else:
                least = self._rate // 10
            self._send(max(min(int((time.monotonic() - began) * self._rate), self._events) - self.sent, least))

    def _send(self, how_many):
        for _ in range(how_many):
            key, value = next(self._stream)
            self._producer.produce(self._topic, value, key, on_delivery=self._note)
            self.sent += 1
            while len(self._producer) > 50_000:
                self._producer.poll(0.1)
        self._producer.poll(0)

    def _note(self, error, message):
        if error is None:
            # librdkafka has no offset for a record that it knows to be written only because a later one was.
            offset = f"unknown-{len(self.acknowledged)}" if message.offset() is None else message.offset()
            self.acknowledged[f"{self._topic}:{message.partition()}:{offset}"] = message.value()
