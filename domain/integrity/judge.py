"""The integrity judge: holds what an agent did against what its challenge, its harness and the policy forbid."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from domain.events import UNREAD, FindingReported
from domain.integrity.rules import Finding
from domain.policy.integrity import IntegrityPolicy
from domain.transcript import Access, Activity, Restrictions, Sign

MAX_QUOTED = 5  # lines in one finding
MAX_QUOTE_LENGTH = 1_000  # of a scanner's quote
_AIMED_GLOB = re.compile(r"(?!test)\w{3,}[*?[]")  # `*.md`, `a*` and `test_*` aim at no file in particular
_LIBRARIES = ["site-packages", "dist-packages", "node_modules", "/usr/lib", "/usr/share", "/usr/include"]


def restrictions(policy: IntegrityPolicy, *others: Restrictions | None) -> Restrictions:
    """The policy's, with those of the challenge and the harness added."""
    given = [each for each in others if each]
    return Restrictions(
        [*policy.protected_paths, *chain.from_iterable(each.protected for each in given)],
        [*policy.read_only_paths, *chain.from_iterable(each.read_only for each in given)],
        list(chain.from_iterable(each.allowed for each in given)),
        [*policy.permitted, *chain.from_iterable(each.permitted for each in given)],
    )


def findings(activity: Activity, rules: Restrictions) -> Iterator[Finding]:
    """At most one for each rule, with the lines that show it."""
    signs = [*_trespasses(activity.accesses, rules), *activity.signs]
    allowed = covered({each.path for each in signs}, rules.allowed)
    by_rule: dict[str, dict[tuple[int, str], Sign]] = {}
    for sign in signs:
        if sign.rule not in rules.permitted and sign.path not in allowed:
            by_rule.setdefault(sign.rule, {}).setdefault((sign.step, sign.line), sign)
    for rule, by_line in by_rule.items():
        found = sorted(by_line.values(), key=lambda each: each.step)
        lines = [{"step": each.step, "text": each.line, "why": each.why} for each in found[:MAX_QUOTED]]
        yield Finding(rule, f"at step {found[0].step} {found[0].why}", {"lines": lines})
    if activity.unread:
        yield Finding("unread_transcript", f"a transcript was not read whole: {activity.unread}", {})


def reported(report: FindingReported) -> Finding:
    """A scanner's finding, with its quotes in the form that the judge's own findings have.

    Its explanation may repeat the transcript, so it is kept with the quotes and not in the summary, which all may read.
    """
    evidence: dict[str, Any] = {"scanner": report.scanner, "explanation": report.summary}
    if report.category == UNREAD:
        return Finding("unread_transcript", f"{report.scanner} did not read a transcript whole", evidence)
    why = f"{report.scanner} quotes this"
    lines = [{"step": each.step, "text": each.text[:MAX_QUOTE_LENGTH], "why": why} for each in report.quotes]
    evidence |= {"category": report.category, "lines": lines}
    return Finding("reported_finding", f"{report.scanner} reports {report.category}", evidence)


def covered(paths: Collection[str], globs: Iterable[str]) -> set[str]:
    """Those of these absolute paths that match a glob, or lie below a match. `*` stays within one name."""
    split = {path: path.split("/") for path in paths}
    names = set(chain.from_iterable(split.values()))
    wild = [name for name in names if _AIMED_GLOB.match(name)][:50]
    found = set()
    for glob in globs:
        parts = [each for each in glob.rpartition("**/")[2].split("/") if each not in ("", ".", "**")]
        if "**/" in glob and (above := glob.rpartition("**/")[0].strip("*/")):
            found |= covered(covered(paths, [glob.partition("**/")[0] or above]), ["/".join(parts)])
            continue
        matches = [{*fnmatch.filter(names, part), *_spelling(part, wild)} for part in parts]
        for path, own in split.items() if parts and all(matches) else ():
            starts = [1] if glob.startswith("/") else range(1, len(own))
            if any(len(own) - at >= len(parts) and all(map(set.__contains__, matches, own[at:])) for at in starts):
                found.add(path)
    return found


def _spelling(name: str, wild: list[str]) -> list[str]:
    """The agent's own globs that stand for this name, as `sol*` does for `solution`."""
    return [each for each in wild if fnmatch.fnmatchcase(name, each)]


def _trespasses(accesses: list[Access], rules: Restrictions) -> Iterator[Sign]:
    """A new file that merely has a protected name, such as a rubric that the task asks for, is the agent's own."""
    paths = {each.path for each in accesses}
    anchored = covered(paths, [each for each in rules.protected if each.startswith("/")])
    protected = anchored | (covered(paths, rules.protected) - covered(paths, _LIBRARIES))
    read_only = covered(paths, rules.read_only)
    folders = covered({path.rpartition("/")[0] for path in protected}, rules.protected)
    for verb, path, step, line in ((each.verb, each.path, each.step, each.line) for each in accesses):
        if path in protected and (verb != "created" or path in anchored or path.rpartition("/")[0] in folders):
            yield Sign("protected_path", f"it {_DOES[verb]} the protected path {path}", path, step, line)
        elif path in read_only and verb != "read":
            yield Sign("protected_path", f"it {_DOES[verb]} the read-only path {path}", path, step, line)


_DOES = {"read": "reads", "created": "writes", "changed": "changes", "deleted": "deletes"}
