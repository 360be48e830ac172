from enum import Enum

from torch import Tensor, dtype

class Reduce(Enum):
    sum = 0
    mean = 1
    max = 2
    min = 3
    prod = 4

class Isa(Enum):
    baseline = 0
    avx2 = 1
    avx512 = 2

class Pattern:
    def __init__(
        self, dense: Tensor, shape: tuple[int, ...], mask: int, by_column: bool, threads: int, /
    ) -> None: ...
    def entries(self) -> int: ...
    def write(self, compressed: Tensor, plain: Tensor, /) -> None: ...

def is_plain(tensor: Tensor, /) -> bool: ...
def empty_if_aligned(a: Tensor, b: Tensor, dtype: dtype, /) -> Tensor | None: ...
def route(arguments: tuple[object, ...], tensors: int, /) -> int: ...
def supported_isas() -> list[Isa]: ...
def active_isa() -> Isa: ...
def set_active_isa(isa: Isa, /) -> None: ...

_Edges = tuple[Tensor | None, Tensor | None, bool, Tensor | None]

def propagate(
    x: Tensor,
    weights: Tensor | None,
    edges: _Edges,
    reduce: Reduce,
    empty: float,
    out: Tensor,
    threads: int,
    /,
) -> None: ...
def propagate_backward(
    grad: Tensor,
    x: Tensor | None,
    weights: Tensor | None,
    edges: _Edges,
    reversal: _Edges | None,
    reduce: Reduce,
    grad_x: Tensor | None,
    grad_weights: Tensor | None,
    threads: int,
    /,
) -> None: ...
def propagate_shortcut(
    x: Tensor,
    weights: Tensor | None,
    sources: Tensor | None,
    targets: Tensor | None,
    compressed: bool,
    order: Tensor | None,
    rows: int | None,
    reduce: Reduce,
    empty: float,
    /,
) -> Tensor | None: ...
def sort_edges(
    sources: Tensor,
    targets: Tensor,
    source_rows: int,
    sorted_sources: Tensor,
    offsets: Tensor,
    order: Tensor,
    threads: int,
    /,
) -> None: ...
def softmax(scores: Tensor, edges: _Edges, groups: int, out: Tensor, threads: int, /) -> None: ...
def softmax_backward(
    grad: Tensor, weights: Tensor, edges: _Edges, groups: int, out: Tensor, threads: int, /
) -> None: ...

class Score(Enum):
    given = 0
    gat = 1
    gatv2 = 2
    dot = 3

def attention(
    operands: list[Tensor | None],
    edges: _Edges,
    score: Score,
    heads: int,
    factor: float,
    out: Tensor,
    weights: Tensor,
    threads: int,
    /,
) -> None: ...
def attention_backward(
    grad: Tensor,
    grad_weights: Tensor | None,
    weights: Tensor,
    operands: list[Tensor | None],
    transposed_projection: Tensor | None,
    edges: _Edges,
    reversal: _Edges,
    score: Score,
    heads: int,
    factor: float,
    gradients: list[Tensor | None],
    threads: int,
    /,
) -> None: ...
def sampled_addmm_shortcut(
    values: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    offsets: Tensor,
    columns: Tensor,
    rows: int,
    width: int,
    beta: complex,
    alpha: complex,
    /,
) -> tuple[Tensor, Tensor] | None: ...
def lengths_to_offsets(lengths: Tensor, total: int, out: Tensor, /) -> bool: ...
def sampled_addmm(
    values: Tensor,
    left: Tensor,
    right: Tensor,
    offsets: Tensor,
    columns: Tensor,
    beta: float,
    alpha: float,
    out: Tensor,
    columns_copy: Tensor | None,
    threads: int,
    /,
) -> None: ...
def convolve(
    x: Tensor,
    weight: Tensor,
    root_weight: Tensor,
    bias: Tensor | None,
    edges: _Edges,
    reduce: Reduce,
    out: Tensor,
    threads: int,
    /,
) -> None: ...
def convolve_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    root_weight: Tensor,
    factors: Tensor | None,
    reversal: _Edges,
    grad_x: Tensor,
    grad_weight: Tensor,
    grad_root_weight: Tensor,
    threads: int,
    /,
) -> None: ...
def perceptron(
    x: Tensor,
    first: Tensor,
    first_bias: Tensor,
    second: Tensor,
    second_bias: Tensor,
    hidden: Tensor,
    out: Tensor,
    threads: int,
    /,
) -> None: ...
def perceptron_backward(
    grad: Tensor,
    x: Tensor,
    hidden: Tensor,
    first: Tensor,
    second: Tensor,
    grad_x: Tensor | None,
    grad_first: Tensor,
    grad_first_bias: Tensor,
    grad_second: Tensor,
    grad_second_bias: Tensor,
    threads: int,
    /,
) -> None: ...
def multiply(a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor, threads: int, /) -> None: ...
def multiply_transposed(a: Tensor, b: Tensor, out: Tensor, threads: int, /) -> None: ...
def transpose(matrix: Tensor, out: Tensor, threads: int, /) -> None: ...
def sparse_values(
    dense: Tensor,
    shape: tuple[int, ...],
    compressed: Tensor,
    plain: Tensor,
    by_column: bool,
    values: Tensor,
    threads: int,
    /,
) -> None: ...
def sparse_to_dense(
    dense: Tensor,
    shape: tuple[int, ...],
    compressed: Tensor,
    plain: Tensor,
    by_column: bool,
    values: Tensor,
    threads: int,
    /,
) -> bool: ...

class Relation(Enum):
    eq = 0
    ne = 1
    lt = 2
    le = 3
    gt = 4
    ge = 5

def elu(input: Tensor, out: Tensor, alpha: float, threads: int, /) -> None: ...
def elu_backward(
    grad: Tensor,
    grad_walk: tuple[tuple[int, int], ...],
    input: Tensor,
    input_walk: tuple[tuple[int, int], ...],
    out: Tensor,
    alpha: float,
    is_result: bool,
    threads: int,
    /,
) -> None: ...
def compare(
    a: Tensor,
    a_walk: tuple[tuple[int, int], ...],
    b: Tensor,
    b_walk: tuple[tuple[int, int], ...],
    out: Tensor,
    relation: Relation,
    threads: int,
    /,
) -> None: ...
def is_bounded(values: Tensor, limit: float, threads: int, /) -> bool: ...
