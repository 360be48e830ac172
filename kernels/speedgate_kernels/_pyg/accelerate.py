"""`accelerate`: switch the layers of an existing model to the native kernels."""

import inspect
from dataclasses import dataclass, field
from typing import Any

import torch
from torch_geometric import nn

from speedgate_kernels._pyg import attention, layers
from speedgate_kernels._pyg.message_passing import FusedMessagePassing
from speedgate_kernels._pyg.pooling import AGGREGATIONS, POOLS, MultiAggregation, ScatterAggregation

_LAYERS = {
    getattr(nn, name): ours
    for module in (layers, attention)
    for name, ours in vars(module).items()
    if inspect.isclass(ours) and ours.__module__ == module.__name__ and hasattr(nn, name)
}
"""Our class for each of PyG's."""


@dataclass(frozen=True)
class Report:
    """What `accelerate` did. The keys are names as in `named_modules()`: "" is the model itself."""

    switched: dict[str, str] = field(default_factory=dict)
    """The layers, aggregations and pooling functions that now use the kernels, and their kinds."""
    left: dict[str, str] = field(default_factory=dict)
    """Those that do not, each with its kind and the reason."""

    def __str__(self) -> str:
        lines = [f"Switched {len(self.switched)}, left {len(self.left)}."]
        for verb, entries in (("switched", self.switched), ("left", self.left)):
            lines += [f"{verb} {name or 'the model'}: {text}" for name, text in entries.items()]
        return "\n".join(lines)


def accelerate(model: torch.nn.Module) -> Report:
    """Switch every supported layer of `model` to the native kernels, in place.

    Only the classes of modules and their pooling functions change, so parameters, optimisers, hooks
    and state dicts stay valid. TorchScript cannot compile the switched layers.
    Print the result to see what was switched, and why the rest was not.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(model, torch.jit.ScriptModule):
        raise TypeError("model is compiled with TorchScript, so its layers cannot be switched")
    report = Report()
    covered: set[torch.nn.Module] = set()
    for name, module in model.named_modules():
        if module in covered:
            continue
        if isinstance(module, nn.MessagePassing):
            reason = _switch_layer(module)
            _note(report, name, type(module).__name__, reason)
            if reason is None:
                covered.update(module.aggr_module.modules())
        elif isinstance(module, nn.Aggregation):
            _note(report, name, type(module).__name__, _switch_aggregation(module))
            if type(module) is MultiAggregation:
                covered.add(module.fused_aggr)  # Ours does not call it.
        _switch_pooling(report, name, module)
    return report


def _note(report: Report, name: str, kind: str, reason: str | None) -> None:
    if reason is None:
        report.switched[name] = kind
    else:
        report.left[name] = f"{kind}, because {reason}"


def _switch_layer(layer: Any) -> str | None:
    """Returns the reason if the layer stays as it is."""
    if isinstance(layer, FusedMessagePassing | attention.FusedAttention):
        return layer._why_unfused()
    stock = type(layer)
    if stock not in _LAYERS:
        base = next((each.__name__ for each in stock.__mro__ if each in _LAYERS), None)
        if base is None:
            return "there is no fused form of its messages"
        return f"it is a subclass of {base}, and may compute something else"
    # Explain mode leaves PyG's own `propagate` bound to the layer, where it would hide ours.
    bound = vars(layer).get("propagate")
    generated = (stock._orig_propagate, stock._jinja_propagate)
    if "forward" in vars(layer) or (bound and getattr(bound, "__func__", None) not in generated):
        return "one of its methods is replaced"
    layer.__class__ = _LAYERS[stock]
    reason: str | None = layer._why_unfused()
    if reason:
        layer.__class__ = stock
        return reason
    if bound:
        del layer.propagate
    layer._set_jittable_templates()  # As PyG does for a new or unpickled layer.
    return None


def _switch_aggregation(module: Any) -> str | None:
    if type(module) in AGGREGATIONS:
        module.__class__ = AGGREGATIONS[type(module)]
    elif type(module) not in (*AGGREGATIONS.values(), ScatterAggregation):
        return "there is no kernel for it"
    return None


def _switch_pooling(report: Report, name: str, module: torch.nn.Module) -> None:
    """Pooling functions can be switched where a module holds them, as PyG's Sequential does."""
    prefix = f"{name}." if name else ""
    for attribute, value in list(vars(module).items()):
        if inspect.isfunction(value) and value in (*POOLS, *POOLS.values()):
            setattr(module, attribute, POOLS.get(value, value))
            _note(report, prefix + attribute, value.__name__, None)
    forward = inspect.unwrap(type(module).forward)
    if not inspect.isfunction(forward):
        return
    for called in _functions_named_in(forward):
        if called in POOLS:
            reason = "forward calls it directly: import it from speedgate_kernels.pyg"
            _note(report, prefix + called.__name__, called.__name__, reason)


def _functions_named_in(function: Any) -> list[Any]:
    """The global functions that it names, directly or as attributes of Python modules."""
    names = function.__code__.co_names
    scopes, found = [function.__globals__], []
    for scope in scopes:
        for value in map(scope.get, names):
            if inspect.isfunction(value):
                found.append(value)
            elif inspect.ismodule(value) and all(vars(value) is not each for each in scopes):
                scopes.append(vars(value))
    return found
