import pytest

from speedgate.gate.config import find_config
from speedgate.gate.policy import PolicyDocument, write_policy
from speedgate.model import Policy, Refused, Rule
from speedgate.model.gate import parse_threshold

TEXT = """
threshold = "2.5%"
base-branch = "trunk"

[[rules]]
match = "café/*"
min_speedup = "1.5x"
warn-only = true
"""
POLICY = Policy(
    threshold=0.025,
    base_branch="trunk",
    rules=(Rule(match="café/*", min_speedup=1.5, warn_only=True),),
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "speedgate.toml").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert find_config(tmp_path).policy() == POLICY


def test_the_nearest_table_within_the_repository_applies(tmp_path):
    inner = tmp_path / "repository/package"
    inner.mkdir(parents=True)
    (tmp_path / "repository/.git").mkdir()
    (tmp_path / "speedgate.toml").write_text("strict = true")
    (inner / "pyproject.toml").write_text("[project]\nname = 'x'")
    assert find_config(inner).policy() == Policy()
    table = "[tool.speedgate]" + TEXT.replace("[[rules]]", "[[tool.speedgate.rules]]")
    (inner.parent / "pyproject.toml").write_text(table)
    assert find_config(inner).policy() == POLICY
    (inner.parent / "speedgate.toml").write_text("")
    with pytest.raises(Refused, match="keep one"):
        find_config(inner)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("treshold = '5%'", "treshold: unknown key. Did you mean threshold?"),
        (
            "[[rules]]\nmatch = '*'\nignored = true",
            "rules.0.ignored: unknown key. Did you mean ignore?",
        ),
        ("[[rules]]\nignore = true", "rules.0: a rule needs a match"),
        ("[tool.speedgat]\nstrict = true", "tool: unknown key"),
        ("threshold = 5", "such as 5%"),
        ("threshold = 5%", "line 1"),
        ("min_speedup = 0", "greater than 0"),
        ("suites = ['../other/s.py']", "inside it"),
        ("a = " + "[" * 5_000, "nested too deeply"),
        ("#" * 2**21, "1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_file_is_refused_with_its_path_and_the_cause(tmp_path, text, says):
    (tmp_path / "speedgate.toml").write_text(text)
    with pytest.raises(Refused) as caught:
        find_config(tmp_path)
    assert str(caught.value).startswith(f"{tmp_path}/speedgate.toml: ")
    assert says in str(caught.value)


@pytest.mark.parametrize("given", ["2.5%", " 2.5 %", "2,5%", "0.025", 0.025])
def test_spellings_of_a_threshold(given):
    assert parse_threshold(given) == 0.025


@pytest.mark.parametrize("given", ["5", "-5%", "nan%", "inf%", "1,000%", "", True])
def test_an_ambiguous_threshold_is_refused(given):
    with pytest.raises(ValueError, match="such as 5%"):
        parse_threshold(given)


def test_a_policy_survives_the_trip_to_a_server():
    policy = Policy(threshold=1.5, strict=True, rules=(Rule(match="*", threshold=0.07),))
    assert PolicyDocument.read(write_policy(policy)).policy() == policy
