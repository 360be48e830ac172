import pytest

from speedgate.child.kinds.own import list_cases
from speedgate.child.loading import import_suite


@pytest.fixture
def cases(sandbox):
    def load(body, full=False, **overrides):
        return list_cases(import_suite(str(sandbox.suite("s.py", body))), full, overrides)

    return load


GRID = """
@benchmark(n=[1, FullOnly(9)], kind=[int, "a"])
def work(n, kind): ...
"""


def test_cases_are_the_product_of_the_presets_values(cases):
    assert list(cases(GRID)) == ["work[n=1,kind=int]", "work[n=1,kind=a]"]
    assert len(cases(GRID, full=True)) == 4


def test_unprintable_values_are_spelt_out(cases):
    found = cases(r'@benchmark(s=["a\nb", "\udc80"])' + "\ndef work(s): ...")
    assert list(found) == [r"work[s=a\nb]", r"work[s=\udc80]"]


def test_overrides_take_the_declared_type(cases):
    found = cases(GRID, n=["1e3", "9"], kind=["int"])
    assert [case.arguments for case in found.values()] == [
        {"n": 1000, "kind": int},
        {"n": 9, "kind": int},
    ]


@pytest.mark.parametrize(
    ("body", "overrides", "says"),
    [
        (GRID, {"n": ["many"]}, "--set n=many: expected a value like 1"),
        ("@benchmark(n=[1, '1'])\ndef work(n): ...", {}, r"two cases are called work\[n=1\]"),
        ("@benchmark(a=range(999), b=range(999))\ndef work(a, b): ...", {}, "10,000 cases"),
        ("def work(): ...", {}, "no benchmark"),
    ],
)
def test_a_faulty_suite_is_refused(cases, body, overrides, says):
    with pytest.raises((ValueError, LookupError), match=says):
        cases(body, **overrides)


def test_the_digest_follows_the_code_and_not_its_looks(cases):
    def digest(body):
        return next(iter(cases(body).values())).source

    plain = digest("@benchmark(n=[1])\ndef work(n):\n    return int")
    assert plain == digest('@benchmark(n=[1, 2])\ndef work( n ):\n    "Doc"\n    return int  # why')
    assert plain != digest("@benchmark(n=[1])\ndef work(n):\n    return float")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\n")])
def test_a_suite_saved_on_windows_loads(tmp_path, encoding, newline):
    text = "from speedgate import benchmark\n@benchmark(s=['é'])\ndef work(s):\n    return int\n"
    (tmp_path / "s.py").write_text(text, encoding=encoding, newline=newline)
    assert list(list_cases(import_suite(str(tmp_path / "s.py")), False, {})) == ["work[s=é]"]
