"""The C++ expression for each ATen operator, written with the names of its schema's arguments.

Every argument is first converted to {T}, the vector type in which eager would compute. A name that
starts with `library_` is a function of the C library, on vectors.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch

TYPES = {
    torch.bool: "mask",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float32: "f32",
    torch.float64: "f64",
}
LIBRARY = {
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh"), "u10"),
    **dict.fromkeys(("expm1", "exp2", "log2", "log10", "atan2", "pow"), "u10"),
    "hypot": "u05",
}
"""The accuracy in the name of each function's Sleef routine."""

Arguments = Mapping[str, Any]
Formula = str | Callable[[Arguments], str | None]

COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_POWERS = {
    0: "splat<{T}>(1)",
    1: "{self}",
    2: "{self} * {self}",
    3: "{self} * {self} * {self}",
    0.5: "sqrt({self})",
    -0.5: "1 / sqrt({self})",
    -1: "1 / {self}",
    -2: "1 / ({self} * {self})",
}


def _scaled(plain: str, general: str) -> Formula:
    return lambda given: plain if given["alpha"] == 1 else general


def _clamp(low: str, high: str) -> Formula:
    def formula(given: Arguments) -> str:
        code = "{self}"
        for name, quick, general in ((low, "at_least", "maximum"), (high, "at_most", "minimum")):
            if (bound := given.get(name)) is not None:
                is_number = isinstance(bound, int | float) and not math.isnan(bound)
                code = f"{quick if is_number else general}({code}, {{{name}}})"
        return code

    return formula


def _divide(given: Arguments) -> str | None:
    modes = {None: "{self} / {other}", "trunc": "trunc({self} / {other})"}
    return modes.get(given.get("rounding_mode"))


def _masked_fill(given: Arguments) -> str | None:
    # Eager checks at each call that a tensor's value fits, where a cast would wrap it.
    value, dtype = given["value"], given["self"].dtype
    narrows = isinstance(value, torch.Tensor) and torch.promote_types(value.dtype, dtype) != dtype
    return None if narrows else "select({mask}, {value}, {self})"


def _power(given: Arguments) -> str:
    general = "library_pow({self}, {exponent})"
    exponent = given["exponent"]
    return general if isinstance(exponent, torch.Tensor) else _POWERS.get(exponent, general)


def _gelu(suffix: str) -> Formula:
    return lambda given: ("gelu_tanh" if given["approximate"] == "tanh" else "gelu_erf") + suffix


def _elu_backward(given: Arguments) -> str:
    if given["is_result"]:
        below = "{grad_output} * {input_scale} * ({self_or_result} + {alpha} * {scale})"
    else:
        below = "{grad_output} * {input_scale} * ({alpha} * {scale})"
        below += " * exp({self_or_result} * {input_scale})"
    return "{self_or_result} > 0 ? {grad_output} * {scale} : " + below


_ANY: dict[str, Formula] = {
    "clone": "{self}",
    "_to_copy": "{self}",
    "scalar_tensor": "{s}",
    "zeros_like": "{T}()",
    "ones_like": "{one}",
    "full_like": "{fill_value}",
    "where": "select({condition}, {self}, {other})",
    "masked_fill": _masked_fill,
    "eq": "{self} == {other}",
    "ne": "{self} != {other}",
}
_BITWISE: dict[str, Formula] = {
    "bitwise_and": "{self} & {other}",
    "bitwise_or": "{self} | {other}",
    "bitwise_xor": "{self} ^ {other}",
    "bitwise_not": "~{self}",
}
_BOOL: dict[str, Formula] = {
    **_ANY,
    **_BITWISE,
    **{name.replace("bitwise", "logical"): code for name, code in _BITWISE.items()},
    "add": lambda given: "{self} | {other}" if given["alpha"] == 1 else None,
    "mul": "{self} & {other}",
}
_NUMBER: dict[str, Formula] = {
    **_ANY,
    **{name: f"{{self}} {symbol} {{other}}" for name, symbol in COMPARISONS.items()},
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp("min", "max")),
    **dict.fromkeys(("sign", "sgn"), "{self} > 0 ? {one} : {self} < 0 ? -{one} : {T}()"),
    "add": _scaled("{self} + {other}", "fma({other}, {alpha}, {self})"),
    "sub": _scaled("{self} - {other}", "fma({other}, -{alpha}, {self})"),
    "rsub": _scaled("{other} - {self}", "fma({self}, -{alpha}, {other})"),
    "mul": "{self} * {other}",
    "neg": "-{self}",
    "abs": "abs({self})",
    "maximum": "maximum({self}, {other})",
    "minimum": "minimum({self}, {other})",
    "relu": "at_least({self}, {T}())",
}
_FLOAT: dict[str, Formula] = {
    **_NUMBER,
    **{name: f"library_{name}({{self}})" for name in LIBRARY},
    **{name: f"library_{name}({{self}}, {{other}})" for name in ("atan2", "hypot")},
    **{
        name: f"{name}({{self}})"
        for name in (
            "exp",
            "log",
            "log1p",
            "tanh",
            "erf",
            "sigmoid",
            "sqrt",
            "floor",
            "ceil",
            "trunc",
        )
    },
    "div": _divide,
    "pow": _power,
    "round": lambda given: None if "decimals" in given else "nearbyint({self})",
    "frac": "{self} - trunc({self})",
    "reciprocal": "1 / {self}",
    "rsqrt": "1 / sqrt({self})",
    "copysign": "copysign({self}, {other})",
    "isnan": "{self} != {self}",
    "isinf": "abs({self}) == splat<{T}>(__builtin_inf())",
    "addcmul": "fma({value} * {tensor1}, {tensor2}, {self})",
    "addcdiv": "{self} + {value} * {tensor1} / {tensor2}",
    "lerp": "lerp({self}, {end}, {weight})",
    "threshold": "{self} <= {threshold} ? {value} : {self}",
    "threshold_backward": "{self} <= {threshold} ? {T}() : {grad_output}",
    "leaky_relu": "{self} > 0 ? {self} : {self} * {negative_slope}",
    "leaky_relu_backward": "{self} > 0 ? {grad_output} : {grad_output} * {negative_slope}",
    "hardtanh": _clamp("min_val", "max_val"),
    "hardtanh_backward": "({self} > {min_val}) & ({self} < {max_val}) ? {grad_output} : {T}()",
    "hardsigmoid": "relu6({self} + 3) / 6",
    # Eager's sixth is a float even for doubles.
    "hardsigmoid_backward": "abs({self}) < 3 ? {grad_output} * (1.0f / 6) : {T}()",
    "hardswish": "{self} * relu6({self} + 3) / 6",
    "hardswish_backward": "hardswish_backward({grad_output}, {self})",
    "elu": "{self} > 0 ? {self} * {scale}"
    " : library_expm1({self} * {input_scale}) * ({alpha} * {scale})",
    "elu_backward": _elu_backward,
    "gelu": _gelu("({self})"),
    "gelu_backward": _gelu("_backward({grad_output}, {self})"),
    "silu": "{self} / (1 + exp(-{self}))",
    "silu_backward": "silu_backward({grad_output}, {self})",
    "softplus": "softplus({self}, {beta}, {threshold})",
    "softplus_backward": "softplus_backward({grad_output}, {self}, {beta}, {threshold})",
    "mish": "{self} * tanh(log1p(exp({self})))",
    "sigmoid_backward": "{grad_output} * (1 - {output}) * {output}",
    "tanh_backward": "{grad_output} * fma(-{output}, {output}, {one})",
    "native_dropout_backward": "{grad_output} * select({mask}, {one}, {T}()) * {scale}",
}
_INTEGER = _NUMBER | _BITWISE

OPERATORS = frozenset((*_BOOL, *_INTEGER, *_FLOAT))


def expression(
    name: str, given: Arguments, result: torch.dtype, spell: Callable[[str, torch.dtype], str]
) -> str | None:
    """The C++ for one call, or None. `spell(argument, dtype)` gives an argument in that type."""
    inner = result
    if name in COMPARISONS:
        inner = torch.result_type(given["self"], given["other"])
    elif name in ("isnan", "isinf"):
        inner = given["self"].dtype
    if inner not in TYPES:
        return None
    table = _FLOAT if inner.is_floating_point else _BOOL if inner is torch.bool else _INTEGER
    formula = table.get(name)
    if (code := formula(given) if callable(formula) else formula) is None:
        return None
    arguments = {
        key: spell(key, torch.bool if key in ("condition", "mask") else inner)
        for key in given
        if f"{{{key}}}" in code
    }
    code = code.format(T=TYPES[inner], one=literal(1, inner), **arguments)
    return code if inner is result else f"convert<mask>({code})"


def conversion(source: torch.dtype, target: torch.dtype) -> str | None:
    """The C++ that converts operand {0}, or None."""
    if source is torch.bool:
        return f"select({{0}}, {literal(1, target)}, {TYPES[target]}())"
    if target is torch.bool:
        return "convert<mask>({0} != 0)"
    # C++ leaves undefined what a NaN or a huge float becomes as an integer.
    if source.is_floating_point and not target.is_floating_point:
        return None
    return f"convert<{TYPES[target]}>({{0}})"


def literal(value: float, dtype: torch.dtype) -> str:
    if dtype is torch.bool:
        text = "-1" if value else "0"
    elif isinstance(value, int):
        text = f"{value:d}LL"
    elif math.isfinite(value):
        text = value.hex()
    else:
        magnitude = '__builtin_nan("")' if math.isnan(value) else "__builtin_inf()"
        text = "-" + magnitude if math.copysign(1, value) < 0 else magnitude
    return f"splat<{TYPES[dtype]}>({text})"
