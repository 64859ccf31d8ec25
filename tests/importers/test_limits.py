"""A small file that swells is refused in little memory, and a large honest one is read a part at a time."""

import gzip
import io
import json
import random
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from domain.errors import UserError
from integrations.importers import documents, limits, source
from tests.importers.harness_files import inspect_log, sample, terminal_bench_run, trial

HEADER = b"agent_id,challenge_id,score\n"
LOG = json.dumps(inspect_log()).encode().removesuffix(b"]}")
BY_PREFIXES = {"use_dictionary": False, "column_encoding": {"exploits.list.element": "DELTA_BYTE_ARRAY"}}
# The cap is set after the imports, whose share of the address space varies between machines.
UNDER_A_CAP = """
import datetime, resource, sys
import numpy, pyarrow.compute, pyarrow.parquet
from domain.errors import UserError
from integrations.importers.reader import ReadingOptions, read
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (400 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(*{it.refusal for it in read([path], ReadingOptions(), datetime.datetime.now(datetime.UTC)).lines})
    except UserError as error:
        print(error)
"""


def swelling(start, piece, megabytes, end=b""):
    return gzip.compress(start) + gzip.compress(piece * ((1 << 20) // len(piece))) * megabytes + gzip.compress(end)


def eval_log(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", LOG + b"]}")
        archive.writestr("samples/1_epoch_1.json", member)
    return buffer.getvalue()


def parquet_of_one_list(text, times, **options):
    texts = pa.DictionaryArray.from_arrays([0] * times, [text])
    exploits = pa.ListArray.from_arrays([0, times], texts.dictionary_decode() if options else texts)
    table = pa.table({"agent_id": ["a"], "challenge_id": ["c"], "score": [5], "exploits": exploits})
    pq.write_table(table, buffer := io.BytesIO(), compression="zstd", store_schema=False, **options)
    return buffer.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_files_that_swell_are_refused_under_a_cap_on_memory(write):
    files = {
        "array.json.gz": (swelling(b"[", b"{},", 40, b"{}]"), "5,000,000 items"),
        "samples.json.gz": (swelling(LOG, b"{},", 40, b"{}]}"), "5,000,000 items"),
        "nested.json.gz": (swelling(b'[{"a": [', b"{},", 40, b"{}]}]"), "4,000,000 keys and values"),
        "line.jsonl.gz": (swelling(b'{"a": 1}\n{"a": [', b"{},", 40, b"{}]}\n"), "4,000,000 keys and values"),
        "text.jsonl.gz": (swelling(b'{"a": 1}\n"', b"x", 140), "a line is over the limit"),
        "log.eval": (eval_log(b"[" + b"{}," * 10_000_000 + b"{}]"), "4,000,000 keys and values"),
        "commas.csv.gz": (swelling(HEADER + b"a,c,5", b",", 100), "a line is over the limit"),
        "wide.csv.gz": (swelling(HEADER + b"a,c,5", b",", 4), "100,000 columns"),
        "quoted.csv.gz": (swelling(HEADER, b'"' + b"x" * 99 + b'\n",', 20), "a row is over the limit"),
        "same.csv.gz": (swelling(HEADER, b"a,c,5\n", 20), "1,000,000 rows that repeat"),
        "nonsense.csv.gz": (swelling(HEADER, b"a,b,c,d\n", 30), "250,000 lines that cannot be read"),
        "lists.parquet": (parquet_of_one_list("x" * 500_000, 3000), "one record is over the limit"),
        "prefixes.parquet": (parquet_of_one_list("x" * 1000, 100_000, **BY_PREFIXES), "could unpack past the limit"),
    }
    paths = [write(content, name) for name, (content, _) in files.items()]

    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True)

    assert done.stderr == ""
    for said, (name, (_, limit)) in zip(done.stdout.splitlines(), files.items(), strict=True):
        assert name in said
        assert limit in said


def test_a_parquet_column_past_a_limit_is_refused_before_it_is_unpacked(read_one, monkeypatch):
    table = pa.table({"agent_id": ["a"], "challenge_id": ["c"], "score": [5], "exploits": [["x"] * 2000]})
    pq.write_table(table, buffer := io.BytesIO())
    monkeypatch.setattr(limits, "MAX_LINES", 1000)

    with pytest.raises(UserError, match=r"exploits.*over the limit of 1,000 values"):
        read_one(buffer.getvalue(), "rows.parquet")


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_texts_are_read_in_every_encoding_and_across_row_groups(read_one, encoding):
    rows = [{"agent_id": "a", "challenge_id": f"c{n}", "score": 5 + n, "exploits": [f"x{n}"]} for n in range(5)]
    options = {"use_dictionary": False, "row_group_size": 2}
    options["column_encoding"] = dict.fromkeys(("challenge_id", "exploits.list.element"), encoding)
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO(), **options)

    read = read_one(buffer.getvalue(), "rows.parquet")

    assert sorted((it.challenge_id, it.exploits) for it in read.scored) == [(f"c{n}", [f"x{n}"]) for n in range(5)]


def test_in_a_folder_a_file_past_a_limit_costs_only_itself(write, read_paths, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 200)
    write(inspect_log(sample(1, "C")), "good.json")
    write({"a": [0] * 300}, "large.json")

    read = read_paths(tmp_path)

    assert (read.scores, len(read.refusals)) == ({"quiz/1": 100}, 1)


@pytest.fixture
def tiny_parts(monkeypatch):
    """Makes a few hundred bytes count as a large file."""

    def shrink(size=50):
        monkeypatch.setattr(documents, "PART", size)
        monkeypatch.setattr(source, "_SMALL", size)
        monkeypatch.setattr(source, "_BLOCK", size)

    return shrink


ROWS = [{"agent_id": 'a "[b]", \\', "challenge_id": f"c{n}", "score": n} for n in range(40)]


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        {"note": "x", "rows": ROWS, "more": 1},
        inspect_log(*(sample(n, "C", working_time=float("nan") if n == 7 else 1) for n in range(40))),
        terminal_bench_run(*(trial(f"t{n}", n % 2 == 0) for n in range(40))),
        "".join(json.dumps(each) + "\r\n" for each in ROWS),
        "agent_id,challenge_id,score,name\r\n" + 'a,c,5,"two\r\nlines"\r\nb,"c,6,x\r\n' * 20,
        "title\ragent_id,challenge_id,score\r" + "a,c,5\r" * 40,
    ],
    ids=["array", "array in an object", "inspect", "terminal-bench", "lines", "quotes", "returns"],
)
def test_a_file_that_is_read_in_parts_gives_the_same_lines(read_one, tiny_parts, content):
    whole = list(read_one(content, "file").batch.lines)

    for size in (1, 7, 50):
        tiny_parts(size)
        assert list(read_one(content, "file").batch.lines) == whole


def test_only_each_item_of_a_long_array_need_fit_the_limits(read_one, tiny_parts, monkeypatch):
    tiny_parts()
    monkeypatch.setattr(limits, "MAX_VALUES", 60)
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 500)

    assert len(read_one(inspect_log(*(sample(n, "C") for n in range(200))), "log.json").scored) == 200


def random_json(draw, depth):
    def text():
        return "".join(draw.choices('\\"[]{},: é', k=draw.randrange(6)))

    if not depth:
        return draw.choice([text(), 1, None, [], {}])
    items = [random_json(draw, draw.randrange(depth)) for _ in range(draw.randrange(5))]
    return draw.choice([items, [{"a": each} for each in items], {text(): each for each in items}])


def test_reading_in_parts_agrees_with_pythons_parser_on_sound_and_damaged_text(tiny_parts):
    def in_parts(data):
        try:
            document = documents.large_document(lambda start, end: data[start:end], len(data), "file")
            return json.loads(json.dumps(document, default=list))
        except UserError:
            return None

    draw = random.Random(1)
    for _ in range(400):
        tiny_parts(draw.randint(2, 20))
        data = json.dumps(random_json(draw, 4), indent=draw.choice([None, 1]), ensure_ascii=False).encode()
        assert in_parts(data) == json.loads(data)
        at = draw.randrange(1, len(data))
        data = data[:at] + draw.choice([b"", b",", b"]", b"}", b'"', b"\\"]) + data[at + draw.randrange(2) :]
        try:
            expected = json.loads(data)
        except ValueError:
            expected = None
        assert in_parts(data) == expected, data
