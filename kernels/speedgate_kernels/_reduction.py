"""The reductions that all operators share."""

from speedgate_kernels import _native

KINDS = dict(_native.Reduce.__members__)

REDUCERS = {name: (kind, float(name == "prod")) for name, kind in KINDS.items()}
"""Each reduction, and what it usually gives a row that no edge reaches."""

LINEAR = ("sum", "mean")
"""The reductions whose gradient does not depend on the values."""

_NAMES = {name: name for name in KINDS} | {
    "add": "sum",
    "amax": "max",
    "amin": "min",
    "mul": "prod",
}


def canonical(reduce: str) -> str:
    """Translate torch's and PyG's names for a reduction into a key of `KINDS`."""
    if not isinstance(reduce, str) or reduce not in _NAMES:
        raise ValueError(f"reduce is {reduce!r}, but must be one of: {', '.join(_NAMES)}")
    return _NAMES[reduce]
