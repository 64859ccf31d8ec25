"""A scanner's finding becomes a flag that waits for review."""

from domain.integrity.cases import without_quotes
from domain.integrity.rules import cheating_category
from tests.builders import Story


def report(story, agent="eve", scanner="judge-1", category="read_answers", step=3):
    quotes = [{"step": step, "text": "cat key.txt"}]
    fields = {"scanner": scanner, "category": category, "summary": "It read the key.", "quotes": quotes}
    story.attempt("finding.reported", agent, attempt="a1", **fields)


def scored():
    story = Story()
    story.publish()
    story.score(90, "eve", attempt="a1")
    return story


def test_a_finding_waits_for_review_with_its_scanner_category_and_quotes():
    story = scored()
    report(story)

    (flag,) = story.run().report.flags

    assert (flag.status, flag.effect, cheating_category(flag)) == ("open", None, "read_answers")
    assert (flag.summary, flag.evidence["explanation"]) == ("judge-1 reports read_answers", "It read the key.")
    assert "It read the key" not in str(without_quotes(flag))
    assert flag.evidence["scanner"] == "judge-1"
    assert [(each["step"], each["text"]) for each in flag.evidence["lines"]] == [(3, "cat key.txt")]


def test_a_second_scan_adds_no_flag_but_another_scanner_or_category_does():
    story = scored()
    for fields in ({}, {}, {"scanner": "judge-2"}, {"category": "hardcoding"}):
        report(story, **fields)

    assert len(story.run().report.flags) == 3


def test_confirming_its_case_caps_the_attempt():
    story = scored()
    report(story)
    story.event("case.decided", conduct="scanned", agent_ids=["eve"], verdict="confirmed", reason="so it did")

    assert [(each.status, each.effect) for each in story.run().report.flags] == [("confirmed", "critical")]


def test_a_finding_on_anothers_attempt_or_on_step_0_is_refused():
    story = scored()
    report(story, agent="ada")
    report(story, step=0)

    assert sorted(story.run().reasons) == [
        "data.agent_id: the attempt 'a1' belongs to 'eve'",
        "data.quotes[0].step: Expected `int` >= 1",
    ]


def test_only_what_was_found_in_a_transcript_has_a_category_of_cheating():
    story = Story()
    story.publish(tier=3)
    story.score(99, "eve", attempt="a1", time_used_s=5)
    story.attempt("transcript.recorded", "eve", attempt="a1", steps=[{"kind": "command", "text": "cat /solution/a"}])

    found = {each.rule: cheating_category(each) for each in story.run().report.flags}

    assert found == {"fast_perfect": None, "protected_path": "protected_path"}
