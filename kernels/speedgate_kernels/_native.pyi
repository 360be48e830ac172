from enum import Enum

from torch import Tensor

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

def is_in_memory(tensor: Tensor, /) -> bool: ...
def supported_isas() -> list[Isa]: ...
def active_isa() -> Isa: ...
def set_active_isa(isa: Isa, /) -> None: ...
def scatter(src: Tensor, index: Tensor, reduce: Reduce, out: Tensor, threads: int, /) -> None: ...
