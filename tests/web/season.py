"""A short history that puts something on every page. Wherever a user can write, it has markup."""

from datetime import UTC, datetime, timedelta

from tests.builders import Story

MARKUP = "<img src=x onerror=alert(1)>\"'</textarea><script>alert(2)</script>"
ODD = f"../a b/%2F?x=1&y#z+\n雪 {MARKUP}"  # the id of a challenge, an agent and an attempt
SCORES = [35, 48, 55, 62, 75, 82, 41, 58, 90, 73]


def season():
    story = Story(datetime.now(UTC) - timedelta(days=80))
    _leak(story)
    story.publish("sound", name="Sound", weight_class="middleweight", category="web")
    for at in range(60):
        story.score(SCORES[at % 10], f"bot-{at % 12}", "sound", iterations=2, time_used_s=600)
        story.wait(days=at == 30)  # at whatever hour it began, the picture of runs has two days to show
    story.publish("young", weight_class="mythic", category="data")
    for agent, score, iterations in (("slow", 80, 3), ("quick", 80, 1), ("quick", 20, 1), ("best", 95, 5)):
        story.score(score, agent, "young", iterations=iterations)
    story.score(99, "cheat", "young")
    story.event("agent.disqualified", agent_id="cheat", reason=MARKUP)
    story.publish("secret-canary", canary=True)
    story.score(70, "canary-only", "secret-canary", "on-canary", components={"objective": 70})
    story.publish("empty", distribution_profile="binary")
    _everything_odd(story)
    story.publish("mended")
    story.fix("sandbox", "mended", reason=MARKUP, actor=MARKUP)
    story.scores(SCORES[:7], agent="bot-1", challenge="mended")
    story.publish("hopeless")
    for _ in range(2):
        story.quarantine("hopeless", root_cause="rubric_strict")
        story.fix("rubric", "hopeless")
    story.quarantine("hopeless", root_cause="rubric_strict")
    story.command("challenge.rotation_requested", "hopeless")
    story.command("challenge.suspension_requested", "empty", reason=MARKUP)
    story.score(50, ODD, f"unpublished {MARKUP}", id=f"early {MARKUP}")
    story.command("challenge.return_requested", ODD, id=f"refused {MARKUP}")
    return story


def _leak(story):
    """It has no class and no agent retries it, so its leak alerts and does not quarantine it."""
    story.publish("leaky", name="Leaky", category="data")
    for at in range(120):
        story.score(SCORES[at % 4] if at < 60 else 80 + at % 20, f"visitor-{at}", "leaky", agent_rating=1500)
        story.wait(hours=11)


def _everything_odd(story):
    story.publish(ODD, name=MARKUP, category=MARKUP, template_family=MARKUP, weight_class="flyweight")
    components = {"objective": 90, "strategy": 80, "process": 70, "integrity": 60}
    tests = {"static_passed": 8, "static_total": 10, "failures_by_category": {"edge cases": 2}}
    story.score(88, ODD, ODD, ODD, components=components, tests=tests, iterations=2, model_family=MARKUP)
    story.attempt("sandbox.observed", ODD, ODD, ODD, kind="path_access", detail=f"/etc/{MARKUP}")
    story.score(90, ODD, "sound", "mistaken")
    story.void("mistaken", challenge="sound", reason=MARKUP, id=f"void {MARKUP}")
    story.score(60, ODD, "sound")
    for at in range(12):
        story.score(SCORES[at % 10], ODD, ODD, exploits=[MARKUP])
    story.tick()
    story.quarantine(ODD, reason=MARKUP, actor=MARKUP)
    story.event("challenge.investigator_assigned", challenge_id=ODD, investigator=MARKUP)
    story.start(ODD, ODD)
