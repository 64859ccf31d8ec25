"""Whatever is done to a file, reading ends in a clear error, or in events that the intake would accept unchanged."""

import copy
import gzip
import json
import random
from pathlib import Path

import pytest

from domain.cloudevents import parse, serialise
from domain.errors import UserError
from tests.builders import NOW, Story
from tests.importers.harness_files import (
    eval_archive,
    evalplus_results,
    harbor_trial,
    harness_report,
    inspect_log,
    json_lines,
    lm_eval_sample,
    sample,
    trial,
)
from tests.importers.test_tables import parquet

CSV = (Path(__file__).parents[1] / "fixtures/files/attempts.csv").read_bytes()
LOG = inspect_log(
    sample(1, "C", uuid="u", working_time=2, input="q", choices=["a"]), sample("two", 0.5, error={"message": "lost"})
)
STEP = {"step_name": "s", "exception_info": {"exception_type": "E", "exception_message": "m"}}
HEADLINE = {"headline_metric": {"metric": "mean"}, "scorers": [{"name": "match"}], "run_id": "r"}
HEADLINE |= {"dataset": {"shuffled": True, "sample_ids": [1]}, "task_args_passed": {"shots": 1}}
DOCUMENTS = {
    "inspect": LOG,
    "harness": harness_report(resolved=["a"], unresolved=["b"], error=["c"]),
    "submission": {"resolved": ["a"], "no_generation": ["b"], "no_logs": ["c"]},
    "terminal-bench": {"results": [trial("a", True), trial("b", None, "parse_error")]},
    "harbor": harbor_trial("a", 1, "AgentTimeoutError")
    | {"config": {"agent": {"kwargs": {"a": 1}}}, "step_results": [STEP]},
    "task report": {"a": {"resolved": False, "tests_status": {"FAIL_TO_PASS": {"failure": ["x"]}}}},
    "evalplus": evalplus_results(a=[("pass", "fail")]),
    "lm-eval": [lm_eval_sample(0, acc=1), lm_eval_sample(1, acc=0)],
    "regrade": harbor_trial("a", 0)
    | {"config": {"source_trial": {"trial_id": "id-a", "path": "a"}, "extra_instructions": ["h"], "job_id": "j"}}
    | {"agent_result": {"n_input_tokens": 1, "cost_usd": 1}, "finished_at": "2026-03-01T11:00:00Z"},
    "rescored": inspect_log(
        sample(1, "C", input="q", completed_at="2026-03-01T11:00:00Z", output={"model": "m"})
        | {"events": [{"event": "score", "timestamp": "2026-03-02T11:00:00Z"}], "model_usage": {"m": {"total_cost": 1}}}
    )
    | {"status": "started", "eval": LOG["eval"] | HEADLINE},
    "openhands": [
        {"instance_id": "a", "test_result": {"score": 1}, "error": "e", "history": [{"timestamp": "2026-03-01"}]}
        | {"metadata": {"llm": {"model": "m"}, "git_commit": "c"}, "metrics": {"accumulated_cost": 1}}
    ],
    "rows": [{"agent_id": "a", "challenge_id": "c", "score": 5, "tests": {"static_total": 1}, "error": "e"}],
}
PIECES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"{", b"[", b"-", b".", b"/", b"e999", b"9" * 30, b"\xc2\xb2"]
VALUES = [None, True, -1, 1e308, 10**400, float("nan"), "", "\0", "\ud800", "x" * 5000, [], {}, [[1]], {"a": {}}]
VALUES += ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"]
CELLS = ["", "NaN", "1e999", "-0", "9" * 400, "[", "[[1]]", "{}", '{"objective": 1e9}', '[{"at_s": 1}]', '"\\ud800"']
CELLS += ["0001-01-01T00:00+14:00", "9999-12-31 23:59 -1400", "1/1/0000", "10:00", "2026-03-01 10:00 +99", "²", "%"]
CELLS += ["[" * 5000, "1960-01-01", "true", "minor", "3", "\\u0000", '{"failures_by_category": {"\\u0000": 1}}']
COLUMNS = "time,challenge_id,agent_id,score,attempt_id,tier,canary,public_since,submitted_at,violation,components"
COLUMNS += ",objective,tests,static_total,iteration_log,exploits,panel_scores,agent_rating,difficulty,error"
COLUMNS += ",run_id,control,input_tokens,cost_usd,scored_at"


def events():
    story = Story()
    story.publish()
    story.start()
    story.score(80, "bot-1", attempt="a1")
    return story.lines()


FILES = {"csv": CSV, "gzip": gzip.compress(CSV, mtime=0), "events": events(), "json": json.dumps(LOG).encode()}
FILES |= {"matrix": b"model,t1,t2\nm,1,0\nn,1,1\n", "rows": json_lines(*DOCUMENTS["rows"] * 2).encode()}
FILES |= {"eval": eval_archive(LOG), "zstd eval": eval_archive(LOG, zstd=True)}
FILES |= {"parquet": parquet([each | {"exploits": ["x"]} for each in DOCUMENTS["rows"] * 2])}


def damaged(data, draw):
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(data) + 1)
        data = data[:at] + draw.choice([*PIECES, draw.randbytes(1)]) + data[at + draw.choice([0, 1, 1, 1, 20]) :]
    return data


def with_a_value_changed(document, draw):
    document = node = copy.deepcopy(document)
    while True:
        key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (node[key] and isinstance(node[key], dict | list)) or draw.random() < 0.15:
            node[key] = draw.choice(VALUES)
            return document
        node = node[key]


def check(read_one, content):
    try:
        read = read_one(content, "file")
    except UserError as error:
        assert "file" in str(error)
        return
    for line in read.batch.lines:
        assert bool(line.event) != bool(line.refusal)
        if line.event:
            assert parse(serialise(line.event), NOW) == line.event
        else:
            assert b"\0" not in (line.origin + line.refusal).encode()  # it can be stored and printed


@pytest.mark.parametrize("kind", FILES)
def test_damaged_bytes(read_one, kind):
    draw = random.Random(kind)
    for _ in range(100):
        check(read_one, damaged(FILES[kind], draw))


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_wrong_values_in_a_result_file(read_one, kind):
    draw = random.Random(kind)
    for _ in range(100):
        check(read_one, with_a_value_changed(DOCUMENTS[kind], draw))


def test_every_odd_cell_in_every_kind_of_column(read_one):
    good = ["2026-03-01", "c", "a", "50"] + [""] * (COLUMNS.count(",") - 3)
    quoted = ['"' + each.replace('"', '""') + '"' for each in CELLS]
    rows = [",".join([*good[:at], cell, *good[at + 1 :]]) for at in range(len(good)) for cell in quoted]

    assert len(read_one("\n".join([COLUMNS, *rows])).batch.lines) > len(rows)
    check(read_one, "\n".join([COLUMNS, *rows]))


def test_a_parquet_footer_that_contradicts_itself_is_called_damaged(read_paths):
    with pytest.raises(UserError, match=r"damaged-footer\.parquet: the Parquet file is damaged"):
        read_paths(Path(__file__).parents[1] / "fixtures/files/damaged-footer.parquet")
