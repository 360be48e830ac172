"""Time the same work with our kernels and with DGL, each in a process of its own, in turns.

DGL needs an older torch, and so another interpreter. Run as a script, this file is one side.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

ROUNDS = 7
WIDTHS = (16, 128)

Work = dict[str, Callable[[], Tensor]]


def compare(dgl_python: str, edge_index: Tensor) -> list[dict[str, Any]]:
    """For each piece of work: our median time, and the median and the range of our speedup."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        path = Path(folder) / "edges.npy"
        np.save(path, edge_index.numpy())
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        sides = [
            stack.enter_context(subprocess.Popen([python, __file__, side, path], **pipes))
            for python, side in ((sys.executable, "ours"), (dgl_python, "dgl"))
        ]
        names, versions = _ask(sides[0], "names"), _ask(sides[1], "versions")
        return [_measure(name, sides) | {"versions": versions} for name in names]


def _measure(name: str, sides: list[Any]) -> dict[str, Any]:
    norms = [_ask(side, name)["norm"] for side in sides]
    if not math.isclose(*norms, rel_tol=1e-4):
        raise AssertionError(f"{name}: the results have the norms {norms[0]} and {norms[1]}")
    rounds = [[_ask(side, name)["seconds"] for side in sides] for _ in range(ROUNDS)]
    ratios = [theirs / ours for ours, theirs in rounds]
    return {
        "name": name,
        "seconds": statistics.median(ours for ours, _ in rounds),
        "speedup": (statistics.median(ratios), min(ratios), max(ratios)),
    }


def _ask(side: Any, request: str) -> Any:
    print(request, file=side.stdin, flush=True)
    answer = side.stdout.readline()
    if not answer:
        raise RuntimeError(f"{side.args[0]} ended without an answer: is DGL installed there?")
    return json.loads(answer)


def _values(*shape: int) -> Tensor:
    """The same under any version of torch."""
    return torch.from_numpy(np.random.default_rng(0).standard_normal(shape, dtype=np.float32))


def _step(layer: torch.nn.Module, forward: Callable[[Tensor], Tensor], nodes: int) -> Any:
    # Parameters of one size get the same values, so the two libraries' layers agree.
    with torch.no_grad():
        for each in layer.parameters():
            each.copy_(_values(each.numel()).view_as(each) / 10)
    x = _values(nodes, 128).requires_grad_()

    def step() -> Tensor:
        return torch.autograd.grad(forward(x).square().mean(), [x, *layer.parameters()])[0]

    return step


def _our_work(edge_index: Tensor, nodes: int) -> Work:
    import speedgate_kernels as kernels
    from speedgate_kernels import pyg

    plan = kernels.AggregationPlan(edge_index, nodes)
    zeros = torch.zeros(edge_index.shape[1])
    csr = torch.sparse_coo_tensor(edge_index.flip(0), zeros, (nodes, nodes)).to_sparse_csr()
    gat, sage = pyg.GATConv(128, 32, 4, add_self_loops=False), pyg.SAGEConv(128, 128)
    work: Work = {
        "GAT step, 4 heads of 32": _step(gat, lambda x: gat(x, plan), nodes),
        "GraphSAGE step, 128": _step(sage, lambda x: sage(x, plan), nodes),
    }
    for width in WIDTHS:
        x = _values(nodes, width)
        work |= {
            f"Sum, {width}": lambda x=x: kernels.aggregate(x, plan),
            f"Max, {width}": lambda x=x: kernels.aggregate(x, plan, reduce="max"),
            f"Edge products, {width}": lambda x=x: kernels.sampled_addmm(csr, x, x.T).values(),
        }
    return work


def _dgl_work(edge_index: Tensor, nodes: int) -> Work:
    import dgl

    graph = dgl.graph(tuple(edge_index), num_nodes=nodes)
    graph.create_formats_()
    gat = dgl.nn.GATConv(128, 32, 4, allow_zero_in_degree=True)
    sage = dgl.nn.SAGEConv(128, 128, "mean")
    work: Work = {
        "GAT step, 4 heads of 32": _step(gat, lambda x: gat(graph, x), nodes),
        "GraphSAGE step, 128": _step(sage, lambda x: sage(graph, x), nodes),
    }
    for width in WIDTHS:
        x = _values(nodes, width)
        work |= {
            f"Sum, {width}": lambda x=x: dgl.ops.copy_u_sum(graph, x),
            f"Max, {width}": lambda x=x: dgl.ops.copy_u_max(graph, x),
            f"Edge products, {width}": lambda x=x: dgl.ops.u_dot_v(graph, x, x),
        }
    return work


def _serve(side: str, path: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # DGL prints as it is imported.
    edge_index = torch.from_numpy(np.load(path))
    work = (_dgl_work if side == "dgl" else _our_work)(edge_index, int(edge_index.max()) + 1)
    checked = set()
    for request in map(str.strip, sys.stdin):
        answer: Any = list(work)
        if request == "versions":
            answer = f"DGL {sys.modules['dgl'].__version__} on torch {torch.__version__}"
        elif request in work:
            time.sleep(0.3)  # The other side's threads spin after their work: LLVM's for 0.2 s.
            start = time.perf_counter()
            out = work[request]()
            answer = {"seconds": time.perf_counter() - start}
            if request not in checked:
                checked.add(request)
                # DGL gives a node without edges a maximum of minus infinity.
                answer["norm"] = float(out.nan_to_num(neginf=0).double().norm())
            del out
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
