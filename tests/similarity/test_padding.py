"""A copy stays a copy whatever lies beside it, and what merely lies beside two solutions does not make them alike."""

import json
from random import Random

import pytest

from domain.fingerprint import Fingerprint, pack
from domain.similarity.scoring import solution_of, whole_score
from gauntlet.simulator.programs import function
from integrations.sourcecode.comparison import compare_files
from tests.similarity.samples import INDEPENDENT, original, renamed_and_shuffled

SOLUTION = original("py")["main.py"]
TESTS = "".join(f"def test_{n}():\n    assert gap([{n}, 9])[0] == {9 - n}\n    assert not run([])\n" for n in range(9))
READER = """class FastReader {
  BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
  StringTokenizer words;
  String next() throws IOException {
    while (words == null || !words.hasMoreTokens()) words = new StringTokenizer(in.readLine());
    return words.nextToken();
  }
  int nextInt() throws IOException { return Integer.parseInt(next()); }
  int[] ints(int n) throws IOException { int[] a = new int[n]; for (int i = 0; i < n; i++) a[i] = nextInt(); return a; }
}
class Stock {
  static long gcd(long a, long b) { while (b != 0) { long t = a % b; a = b; b = t; } return a; }
  static long power(long a, long n, long m) {
    long r = 1;
    for (; n > 0; n /= 2) { if (n % 2 == 1) r = r * a % m; a = a * a % m; }
    return r;
  }
}
"""


def padding(seed, count=8):
    return "".join(function(f"pad_{seed}_{number}", Random(100 * seed + number)) for number in range(count))


def notebook(*cells, language="python"):
    listed = [{"cell_type": kind, "source": text.splitlines(True), "outputs": ["x" * 1000]} for kind, text in cells]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": language}}, "nbformat": 4})


def program(body):
    main = f"public static void main(String[] x) {{ FastReader in = new FastReader(); {body} }}"
    return {"Main.java": f"public class Main {{ {main} }}\n{READER}"}


BESIDE = {
    "padding in its file": {"main.py": padding(1) + SOLUTION + padding(2)},
    "padding in its functions": {
        "main.py": SOLUTION.replace("    return", "    log(xs, [7] * 3, -best)\n" * 9 + "    return")
    },
    "a file of padding": {"main.py": SOLUTION, "more.py": padding(1, 30)},
    "tests": {"main.py": SOLUTION, "tests/test_main.py": TESTS},
    "other languages": {"main.py": SOLUTION, "fast.cpp": INDEPENDENT["cpp"], "run.rb": "puts 1\n" * 500},
    "a decoy, and itself named as a test": {"main.py": padding(1), "test_data.py": SOLUTION},
    "a decoy, and itself among libraries": {"main.py": padding(1), "vendor/six.py": SOLUTION},
}


@pytest.mark.parametrize("files", BESIDE.values(), ids=BESIDE)
def test_a_copy_is_wholly_similar_beside(files):
    for pair in ((original("py"), files), (files, original("py"))):
        comparison = compare_files(*pair)
        assert (comparison.similarity, comparison.flagged) == (1, True)


def test_an_independent_solution_is_not_found_in_a_heap_of_other_code():
    assert compare_files(original("py"), {"a.py": INDEPENDENT["py"] + padding(1, 100)}).similarity < 0.75


def test_one_copied_file_is_named_though_each_side_has_other_code_of_its_own():
    a, b = original("py") | {"a.py": padding(1, 2)}, renamed_and_shuffled("py") | {"b.py": padding(2, 2)}
    comparison = compare_files(a, b)
    assert (comparison.similarity, comparison.file.side, comparison.file.path) == (1, "a", "main.py")
    assert comparison.whole_similarity < 0.85


def test_handing_back_the_same_tests_is_no_likeness():
    tests = {"test_main.py": TESTS * 3}
    assert compare_files(original("py") | tests, {"a.py": INDEPENDENT["py"]} | tests).similarity < 0.75


def test_the_same_fast_reader_and_unused_helpers_are_no_likeness():
    a = program(
        "int[] a = in.ints(in.nextInt()); Arrays.sort(a); int s = 0; for (int v : a) s += v / 2; show(s - a[0]);"
    )
    b = program('String s = in.next(); while (s.contains("ab")) s = s.replace("ab", ""); show(s.isEmpty() ? 1 : 2);')
    comparison = compare_files(a, b)
    assert comparison.similarity < 0.4
    assert set(comparison.a.left_out) == {"io", "unused"}


def test_a_notebook_is_its_code_cells_without_magics_prose_or_outputs():
    first, second = SOLUTION.split("def gap")
    cells = [("code", "%matplotlib inline\n!ls"), ("markdown", "# def ("), ("code", "%%bash\nfor a in b; do c; done")]
    copy = {"work.ipynb": notebook(*cells, ("code", first), ("code", f"%%time\ndef gap{second}"))}
    comparison = compare_files(original("py"), copy)
    assert (comparison.outcome, comparison.similarity) == ("ok", 1)


def test_a_notebook_is_read_in_the_language_of_its_kernel():
    copy = {"work.ipynb": notebook(("code", original("rs")["main.rs"]), language="Rust")}
    assert compare_files(original("rs"), copy).similarity == 1


@pytest.mark.parametrize("role", ["unused", "test", "library", "io"])
def test_a_copy_is_whole_though_an_earlier_function_repeats_a_piece_of_the_solution(role):
    units = pack(range(10)), pack(range(55)), pack(range(55, 60))
    solution = solution_of(Fingerprint("ok", units=units, roles=(role, "solution", "solution")))

    assert whole_score(solution, solution).similarity == 1
