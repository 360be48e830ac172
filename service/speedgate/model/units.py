"""One spelling and one scale for each unit, and what a unit or a name says about direction."""

import functools
import re
from dataclasses import dataclass
from fractions import Fraction

from speedgate.model import BYTES, SECONDS, TIME, Direction


def _spelt(sizes: dict[str, Fraction | int]) -> dict[str, Fraction]:
    return {word: Fraction(size) for words, size in sizes.items() for word in words.split()}


TIMES = _spelt(
    {
        "ps picosecond": Fraction(1, 10**12),
        "ns nsec nano nanosec nanosecond": Fraction(1, 10**9),
        "us μs usec μsec micro microsec microsecond": Fraction(1, 10**6),
        "ms msec milli millisec millisecond": Fraction(1, 10**3),
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
    }
)
SIZES = _spelt(
    {"b byte": 1}
    | {
        words: base**power
        for power, (decimal, binary) in enumerate(
            (("kilo", "kibi"), ("mega", "mebi"), ("giga", "gibi"), ("tera", "tebi")), 1
        )
        for words, base in (
            (f"{decimal[0]}b {decimal[0]}byte {decimal}byte", 1000),
            (f"{binary[0]}ib {binary}byte", 1024),
        )
    }
)
CALLS = _spelt({"op operation it iter iteration call run loop 1": 1})
COUNTS = {"ops": CALLS | _spelt({"kop": 10**3, "mop": 10**6, "gop": 10**9})} | {
    "req": _spelt({"req request": 1}),
    "items": _spelt({"item elem element": 1}),
    "tokens": _spelt({"tok token": 1}),
    "bits": _spelt({"bit": 1, "kbit": 10**3, "mbit": 10**6, "gbit": 10**9}),
}
SHORT = {"hz": "ops/s", "rps": "req/s", "qps": "queries/s", "fps": "frames/s", "percent": "%"} | {
    f"{prefix}bps": f"{prefix}bit/s" for prefix in ("", "k", "m", "g")
}
METRICS = {SECONDS: TIME, BYTES: "memory", f"{BYTES}/s": "bandwidth", "ops/s": "throughput"}
LONGEST = 100

COSTS = re.compile(
    r"\b(latency|time|duration|errors?|fail\w*|miss(es)?|faults?|loss|drops?|dropped|overhead"
    r"|alloc\w*|instructions?|cycles?|breaks?|gas|mem|memory|size|load|usage)\b"
)
GAINS = re.compile(
    r"\b(throughput|bandwidth|speed ?up|speed|score|accuracy|precision|recall|[kmgt]?flops"
    r"|[qtrf]ps|iops|ipc|hits?|efficiency|compression|coverage|per s(ec|econd)?)\b"
)


@dataclass(frozen=True)
class Unit:
    name: str
    times: int = 1
    over: int = 1
    """To convert a value from the file's unit, multiply by `times` and divide by `over`."""
    known: bool = False

    @classmethod
    def of(cls, name: str, size: Fraction) -> "Unit":
        return cls(name, size.numerator, size.denominator, known=True)

    def convert(self, value: float) -> float:
        return value * self.times / self.over

    @property
    def is_time(self) -> bool:
        return self.name.partition("/")[0] == SECONDS

    @property
    def is_rate(self) -> bool:
        return self.name.endswith("/s")

    @property
    def metric(self) -> str:
        return METRICS.get(self.name, self.name or "value")


def unit_of(text: str) -> Unit:
    return _unit_of(text) if len(text) <= LONGEST else Unit(text)


@functools.lru_cache(4096)
def _unit_of(text: str) -> Unit:
    text = " ".join(text.split())
    # Casefolding makes one letter of the micro sign and the Greek mu.
    folded = re.sub(r"\b([KMG])b/s", r"\1bit/s", text).casefold()
    top, *below = re.split(r" ?/ ?| per |_per_", SHORT.get(folded, folded), maxsplit=1)
    per = below[0] if below and not _size(CALLS, below[0]) else None
    period = _size(TIMES, per) if per else None
    for name, sizes in ({SECONDS: TIMES, BYTES: SIZES} | (COUNTS if period else {})).items():
        if size := _size(sizes, top):
            if period:
                return Unit.of(f"{name}/s", size / period)
            return Unit.of(f"{name}/{per}" if per else name, size)
    if period:
        return Unit.of(f"{top or 'ops'}/s", 1 / period)
    return Unit(SHORT.get(folded, text))


def _size(sizes: dict[str, Fraction], word: str) -> Fraction | None:
    word = word.rstrip(".")
    return sizes.get(word) or (sizes.get(word.removesuffix("s")) if len(word) > 2 else None)


def split_unit(name: str) -> tuple[str, str]:
    """A name and the unit at its end, as in `latency (ms)` and `latency_ms`; "" if it has none."""
    if found := re.fullmatch(r"([^(\[]+)[(\[]([^()\[\]]+)[)\]]", name):
        return found[1].strip(" _"), found[2]
    if re.search(r"_per_s(ec|econd)?$", name):
        return name, "_".join(name.split("_")[-3:])
    found = re.fullmatch(r"(.+)[ _-]([^ _-]+)", name)
    # At the end of a name these seldom mean a unit: `min` is more often a minimum.
    if found and found[2].casefold() not in ("min", "b", "h") and unit_of(found[2]).known:
        return found[1], found[2]
    return name, "instructions" if "instruction" in name.casefold() else ""


@functools.lru_cache(4096)
def implied_direction(metric: str, unit: Unit) -> Direction | None:
    if unit.is_time:
        return Direction.LOWER
    if unit.is_rate:
        return Direction.LOWER if COSTS.search(_words(unit.name)) else Direction.HIGHER
    words = _words(f"{metric} {unit.name}")
    # The last word says what is measured: `memory bandwidth`, `speed loss`.
    costs, gains = ([found.start() for found in each.finditer(words)] for each in (COSTS, GAINS))
    if max(gains, default=-1) > max(costs, default=-1):
        return Direction.HIGHER
    return Direction.LOWER if costs or unit.name.startswith(BYTES) else None


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()
