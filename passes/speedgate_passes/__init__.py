"""Compiler passes for sympy sums and torch.fx graphs."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["CSEPass", "add", "cse", "fuse", "maximum", "minimum", "partition", "patch_torch"]

if TYPE_CHECKING:
    from ._cse import CSEPass, cse
    from ._extrema import maximum, minimum
    from ._fusion.rewrite import fuse
    from ._partition import partition
    from ._patch import patch_torch
    from ._sums import add
else:
    # Importing torch takes seconds, and `add` has no use for it.
    _MODULES = {
        "CSEPass": "._cse",
        "add": "._sums",
        "cse": "._cse",
        "fuse": "._fusion.rewrite",
        "maximum": "._extrema",
        "minimum": "._extrema",
        "partition": "._partition",
        "patch_torch": "._patch",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
        return value

    def __dir__():
        return sorted({*globals(), *__all__})
