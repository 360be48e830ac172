"""Both passes on seeded random graphs: the caller must see no difference."""

import heapq
import random
from collections import defaultdict

import pytest
from torch.fx import Interpreter

from speedgate_passes import CSEPass, cse, partition
from speedgate_passes._metadata import shape
from tests.passes.programs import observe, random_case

SEEDS = {"bare": 30, "shapes": 50, "make_fx": 3, "symbolic": 2, "export": 2, "dynamo": 2, "aot": 2}


def run_grouped(gm, groups, inputs):
    """Run each group where its last member stood, and put off only what lacks an input.

    This knows nothing of effects, so it relies on the groups alone to keep them in order.
    """
    position = {node: at for at, node in enumerate(gm.graph.nodes)}
    units = {node: (node,) for node in position} | {n: tuple(g) for g in groups for n in g}
    units[gm.graph.output_node()] = ()
    missing = {
        unit: {units[source] for node in unit for source in node.all_input_nodes} - {unit}
        for unit in units.values()
        if unit
    }
    ready = [(position[unit[-1]], unit) for unit, needs in missing.items() if not needs]
    heapq.heapify(ready)
    interpreter = Interpreter(gm)
    interpreter.args_iter = iter(inputs)
    while ready:
        _, unit = heapq.heappop(ready)
        for node in unit:
            interpreter.env[node] = interpreter.run_node(node)
        del missing[unit]
        for waiting in {units[user] for node in unit for user in node.users} - {unit, ()}:
            missing[waiting].remove(unit)
            if not missing[waiting]:
                heapq.heappush(ready, (position[waiting[-1]], waiting))
    assert not missing, "the groups form a cycle"
    return interpreter.run_node(gm.graph.output_node())


def assert_one_loop_nest(group):
    """The four broadcast rules, read off a finished group of pointwise nodes and reductions."""

    def trimmed(node):
        sizes = list(shape(node))
        while sizes[:1] == [1]:
            del sizes[0]
        return tuple(sizes)

    def reduces(node):
        return any(word in node.name for word in ("sum", "amax", "aminmax"))

    targets = defaultdict(set)
    for node in group:
        inside = [user for user in node.users if user in group]
        if reduces(node):
            assert all(user.name.startswith("getitem") for user in inside), "rule d"
        elif shape(node) is not None:
            for source in node.all_input_nodes:
                if shape(source) is not None and trimmed(source) != trimmed(node):
                    targets[source].add(trimmed(node))
    for source, shapes in targets.items():
        assert len(shapes) == 1, "rules a and b"
        assert source not in group or set(source.users) <= set(group), "rule c"


def check_partition(gm, inputs, expected, is_supported, row_reductions):
    """Return how many merges there were."""
    reasons = {}
    groups = partition(
        gm, is_supported, on_refusal=reasons.__setitem__, row_reductions=row_reductions
    )
    index = {node: at for at, group in enumerate(groups) for node in group}
    assert len(index) == sum(map(len, groups))
    assert observe(lambda *given: run_grouped(gm, groups, given), inputs()) == expected
    for node, at in index.items():
        later = {index[user] for user in node.users if user in index} - {at}
        assert all(other > at for other in later)
        if later:
            assert reasons.get(node) or reasons[node.args[0]]
    if is_supported is None and not row_reductions:
        for group in groups:
            assert_one_loop_nest(group)
    return len(index) - len(groups)


def check_case(dialect, seed):
    """Return how many nodes were fused, and how many removed."""
    gm, inputs = random_case(dialect, seed)
    expected = observe(gm, inputs())
    draw = random.Random(seed)
    supports = (None, lambda node: True, lambda node: draw.random() < 0.7)
    fused = sum(check_partition(gm, inputs, expected, support, False) for support in supports)
    check_partition(gm, inputs, expected, supports[seed % 3], True)
    copied = CSEPass()(gm).graph_module
    removed = cse(gm)
    gm.graph.lint()
    assert [node.name for node in copied.graph.nodes] == [node.name for node in gm.graph.nodes]
    gm.recompile()
    assert observe(gm, inputs()) == expected
    assert observe(copied, inputs()) == expected
    return fused, removed


@pytest.mark.parametrize("dialect", SEEDS)
def test_random_graphs_behave_as_before(dialect):
    counts = []
    for seed in range(SEEDS[dialect]):
        try:
            counts.append(check_case(dialect, seed))
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    fused, removed = map(sum, zip(*counts, strict=True))
    assert fused > 5 * len(counts)
    assert removed > len(counts)
