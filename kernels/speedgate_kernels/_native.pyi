from enum import Enum

class Dtype(Enum):
    float32 = 0
    float64 = 1
    bfloat16 = 2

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

class Matrix:
    def __init__(self, address: int, dtype: Dtype, rows: int, columns: int, /) -> None: ...

class Index:
    def __init__(self, address: int, size: int, is_int64: bool, /) -> None: ...

def supported_isas() -> list[Isa]: ...
def active_isa() -> Isa: ...
def set_active_isa(isa: Isa, /) -> None: ...
def scatter(src: Matrix, index: Index, reduce: Reduce, out: Matrix, threads: int, /) -> None: ...
