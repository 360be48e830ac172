"""The module that stands for a group: it runs compiled code where that is sure to be right."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import _C, Tensor, nn
from torch._C._dynamo.guards import TensorGuards
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.fx import GraphModule
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from .launch import Kernel, Launcher
from .program import Layout, Program, layout_of, link, pattern
from .survey import Survey
from .toolchain import CompileError

Signature = tuple[Layout, ...]

_MOST_REMEMBERED = 256


class FusedGroup(nn.Module):
    """Returns the outputs of `unfused`, in a sequence."""

    def __init__(self, unfused: GraphModule, selector: "Selector") -> None:
        super().__init__()
        self.unfused = unfused
        self.selector = selector

    def __call__(self, *inputs: Any) -> Any:
        # Module's own way to `forward` costs as much as a small kernel.
        watched = is_dynamo_compiling() or self._forward_hooks or self._forward_pre_hooks
        if watched or (launch := self.selector.select(self, inputs)) is None:
            return super().__call__(*inputs)
        return launch(*inputs)

    def forward(self, *inputs: Any) -> Any:
        return self.unfused(*inputs)


class _Recent(NamedTuple):
    guards: TensorGuards
    requires_grad: bool
    launch: Launcher


class Selector:
    """Chooses the code for a call. `code` serves inputs that are laid out as in `example`.

    If it `adapts`, it also finds or builds a kernel for any other inputs. `dead` has the indexes of
    the inputs that nothing reads after the call.
    """

    def __init__(
        self, example: Signature, code: Program | Launcher, adapts: bool, dead: Sequence[int]
    ) -> None:
        self._example, self._code, self._adapts, self._dead = example, code, adapts, dead
        self._default_dtype = torch.get_default_dtype()
        self._start()

    def __getstate__(self) -> tuple[Any, ...]:
        return self._example, self._code, self._adapts, self._default_dtype, self._dead

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._example, self._code, self._adapts, self._default_dtype, self._dead = state
        self._start()

    def _start(self) -> None:
        self._kernels: dict[Hashable, Kernel | None] = {}
        self._launchers: dict[Signature, Launcher] = {}
        self._recent: _Recent | None = None
        if isinstance(self._code, Program):
            self._add_kernel(self._example, self._code)

    def select(self, group: FusedGroup, inputs: tuple[Any, ...]) -> Launcher | None:
        if is_observed() or torch.get_default_dtype() is not self._default_dtype:
            return None
        # The guards compare types, dtypes, devices, sizes, strides and flags in one call.
        if (recent := self._recent) and recent.guards.check(*inputs):
            return None if recent.requires_grad and torch.is_grad_enabled() else recent.launch
        tensors = [value for value in inputs if isinstance(value, Tensor)]
        requires_grad = any(tensor.requires_grad for tensor in tensors)
        if requires_grad and torch.is_grad_enabled():
            return None
        signature = tuple([layout for value in inputs if (layout := layout_of(value))])
        if len(signature) < len(inputs):
            return None
        if (launch := self._launchers.get(signature)) is None:
            if (launch := self._prepare(group, signature, inputs)) is None:
                return None
            if len(self._launchers) >= _MOST_REMEMBERED:
                for old in list(self._launchers):
                    self._kernels.pop(old, None)
                self._launchers.clear()
            self._launchers[signature] = launch
        if len(tensors) == len(inputs):
            guards = TensorGuards(*inputs, dynamic_dims_sizes=None, dynamic_dims_strides=None)
            self._recent = _Recent(guards, requires_grad, launch)
        return launch

    def _prepare(
        self, group: FusedGroup, signature: Signature, inputs: Sequence[Any]
    ) -> Launcher | None:
        if signature != self._example and not self._adapts:
            return None
        if not isinstance(self._code, Program):
            return self._code
        for key in (signature, pattern(signature)):
            if key in self._kernels:
                kernel = self._kernels[key]
                break
        else:
            kernel = self._add_kernel(signature, _program_for(group.unfused, signature, inputs))
        return kernel.launcher(signature, self._dead) if kernel else None

    def _add_kernel(self, signature: Signature, program: Program | None) -> Kernel | None:
        kernel = _compiled(program) if program else None
        exact = program and not program.is_resizable()
        self._kernels[signature if exact else pattern(signature)] = kernel
        return kernel


def _compiled(program: Program) -> Kernel | None:
    try:
        return Kernel(program)
    except CompileError as error:
        warn_unfused(error)
        return None


def warn_unfused(error: CompileError) -> None:
    warnings.warn(f"speedgate_passes runs a group unfused: {error}", RuntimeWarning, stacklevel=3)


def is_observed() -> bool:
    """Whether something expects to see each operator: a mode, a transform, a tracer or autocast."""
    return bool(
        (_C._len_torch_dispatch_stack() and _a_dispatch_mode_listens())
        or (_C._is_torch_function_mode_enabled() and _a_function_mode_listens())
        or _C._are_functorch_transforms_active()
        or _C._is_any_autocast_enabled()
        or _C._is_tracing()
        or forward_ad._current_level >= 0
    )


def _a_function_mode_listens() -> bool:
    # `torch.set_default_device("cpu")` leaves a mode behind that changes nothing.
    modes = _get_current_function_mode_stack()
    return not all(type(mode) is DeviceContext and mode.device.type == "cpu" for mode in modes)


def _a_dispatch_mode_listens() -> bool:
    # AOT autograd runs each graph's first call under a mode that only looks at custom operators.
    return not all(mode.ignore_compile_internals() for mode in _get_current_dispatch_mode_stack())


def _program_for(
    unfused: GraphModule, signature: Signature, inputs: Sequence[Any]
) -> Program | None:
    survey = Survey(unfused)
    survey.run_examples(inputs)
    nodes = list(unfused.graph.nodes)
    sources, members, output = nodes[: len(inputs)], nodes[len(inputs) : -1], nodes[-1]
    if not all(node in survey.programs or node in survey.picks for node in members):
        return None
    given = dict(zip(sources, signature, strict=True))
    program = link(members, survey.programs, survey.picks, given, output.args[0])
    return None if program.returns_alias() else program
