"""The search, on simulated timings of a real repository's commits."""

import math
import random
import subprocess

import pytest

from speedgate.analysis.changes.bisection import Proving, Search, Target, with_culprit
from speedgate.analysis.timing.estimates import estimate
from speedgate.analysis.verdicts.evidence import Movement
from speedgate.analysis.verdicts.stopping import StoppingRule
from speedgate.measure.revisions.commits import Commits
from speedgate.model import Culprit, Probe, ProbeKind

LINE = {0: [], **{number: [number - 1] for number in range(1, 31)}}


def repository(folder, parents):
    """Commits with these parents, and their ids in order."""
    subprocess.run(["git", "init", "-q", folder], check=True)
    script = "".join(
        f"commit refs/heads/main\nmark :{number + 1}\ncommitter t <t@example.com> {number} +0000\n"
        "data 0\n"
        + "".join(f"{'merge' if at else 'from'} :{each + 1}\n" for at, each in enumerate(own))
        for number, own in parents.items()
    )
    command = ["git", "-C", folder, "fast-import", "--quiet", "--force", "--export-marks=marks"]
    subprocess.run(command, input=script, text=True, check=True)
    return Commits(folder), (folder / "marks").read_text().split()[1::2]


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return repository(tmp_path_factory.mktemp("line"), LINE)


class Simulation:
    """`steps` has, for each case, the factor by which each guilty commit slows it."""

    def __init__(self, history, steps, *, parents=LINE, broken=(), noise=0.02, seed=0):
        self.commits, self.ids = history
        self.steps, self.broken, self.noise, self.rng = steps, broken, noise, random.Random(seed)
        self.rule, self.probes = StoppingRule(6, 0.05, len(steps)), []
        self.ancestors = {}
        for number, own in parents.items():
            self.ancestors[number] = {number}.union(*map(self.ancestors.get, own))

    def level(self, case, commit):
        reached = self.ancestors[self.ids.index(commit)]
        return sum(math.log(size) for at, size in self.steps[case].items() if at in reached)

    def probe(self, kind, old, new, case, rule):
        names = {"kind": kind, "case": case, "commit": new, "against": old, "subject": ""}
        for commit in (old, new):
            if {self.ids.index(commit), (case, self.ids.index(commit))} & set(self.broken):
                return Probe(**names, failed_at=commit)
        logs = []
        while not (logs and rule.settled(logs)):
            logs.append(self.rng.gauss(self.level(case, new) - self.level(case, old), self.noise))
        differs = len(logs) > 2 and self.rule.trend(logs) is Movement.WORSE
        change = math.expm1(estimate(logs).mean) if differs else None
        return Probe(**names, log_ratios=tuple(logs), differs=differs, change=change)

    def measure(self, kind, old, new, rules):
        probes = [self.probe(kind, old, new, *each) for each in rules.items()]
        self.probes += probes
        return probes

    def search(self, good=0):
        """The culprits' cases by commit, and the ranges."""
        targets = dict.fromkeys(self.steps, Target(1, self.rule))
        rules = {case: Proving(target) for case, target in targets.items()}
        whole = self.measure(ProbeKind.WHOLE, self.ids[good], self.ids[-1], rules)
        culprits, ranges = (), []
        for each in Search(targets, self.commits, self.measure).findings(whole):
            if isinstance(each, Culprit):
                culprits = with_culprit(culprits, each)
            else:
                ranges.append((list(map(self.ids.index, each.commits)), each.hidden))
        named = {self.ids.index(c.commit): sorted(e.case for e in c.effects) for c in culprits}
        return named, ranges

    @property
    def pairs(self):
        return sum(len(each.log_ratios) for each in self.probes)


@pytest.mark.parametrize("seed", range(25))
def test_every_culprit_is_found_in_one_case_or_several(line, seed):
    one, two, three, broken = random.Random(seed).sample(range(1, 30, 2), 4)
    steps = {"a": {one: 1.15, two: 1.15}, "b": {two: 1.3}, "c": {three: 1.15}, "flat": {}}
    found = Simulation(line, steps, broken=[broken], seed=seed).search()
    assert found == ({one: ["a"], two: ["a", "b"], three: ["c"]}, [])


@pytest.mark.parametrize(
    "steps",
    [{7: 10, 20: 1.2}, {7: 1.2, 20: 10}, {9: 1.5, 20: 1 / 1.5, 25: 1.3}, {3: 1.3, 9: 0.6, 12: 1.4}],
)
def test_neither_a_larger_step_nor_a_speedup_hides_a_culprit(line, steps):
    named, _ = Simulation(line, {"a": steps}, noise=0.01).search()
    assert named.keys() == {at for at, size in steps.items() if size > 1}


def test_pairs_are_spent_where_noise_hides_the_step(line):
    plain, faint = (Simulation(line, {"a": {11: size}}, noise=0.05) for size in (10, 1.12))
    assert plain.search() == faint.search() == ({11: ["a"]}, [])
    assert plain.pairs <= 15
    assert faint.pairs > 4 * plain.pairs


def test_commits_that_cannot_be_measured_hide_a_range(line):
    steps = {"a": {12: 1.5, 25: 1.5}}
    found = Simulation(line, steps, broken=[10, 11, 12, 13]).search()
    assert found == ({25: ["a"]}, [([10, 11, 12, 13, 14], True)])


def test_a_case_that_fails_where_another_steps_is_followed_apart(line):
    steps = {"a": {10: 2}, "b": {20: 1.2}}
    assert Simulation(line, steps, broken=[("b", 10)]).search() == ({10: ["a"], 20: ["b"]}, [])


def test_a_slow_creep_names_nobody(line):
    named, ranges = Simulation(line, {"a": dict.fromkeys(range(1, 31), 1.01)}, noise=0.005).search()
    assert named == {}
    assert {hidden for _, hidden in ranges} == {False}


@pytest.mark.parametrize("seed", range(10))
def test_a_culprit_is_found_inside_merged_branches(tmp_path, seed):
    rng = random.Random(seed)
    parents = {0: []}
    for number in range(1, 80):
        near = range(max(0, number - 4), number)
        parents[number] = rng.sample(near, min(len(near), rng.choice([1, 1, 2])))
    simulation = Simulation(repository(tmp_path, parents), {"a": {}}, parents=parents, seed=seed)
    culprit = rng.choice(sorted(simulation.ancestors[79] - {0}))
    simulation.steps["a"][culprit] = 1.5
    assert simulation.search() == ({culprit: ["a"]}, [])


def test_a_merge_is_named_where_its_branch_only_crept(tmp_path):
    parents = {0: [], 1: [0], 2: [0], 3: [2], 4: [3], 5: [1, 4]}
    steps = {"a": dict.fromkeys((2, 3, 4), 1.03)}
    simulation = Simulation(repository(tmp_path, parents), steps, parents=parents, noise=0.002)
    assert simulation.search(good=1) == ({5: ["a"]}, [])


def test_a_merge_is_named_beside_a_small_culprit_on_its_branch(tmp_path):
    parents = {0: [], 1: [0], 2: [0], 3: [2], 4: [1, 3]}
    simulation = Simulation(repository(tmp_path, parents), {"a": {3: 1.12, 4: 3}}, parents=parents)
    assert simulation.search(good=1) == ({3: ["a"], 4: ["a"]}, [])


def test_a_force_push_that_drops_a_speedup_blames_no_commit(tmp_path):
    parents = {0: [], 1: [0], 2: [0]}
    simulation = Simulation(repository(tmp_path, parents), {"a": {1: 0.5}}, parents=parents)
    assert simulation.search(good=1) == ({}, [])
