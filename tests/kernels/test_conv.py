import math
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import conv2d
from torch.testing import assert_close

from speedgate_kernels import _conv, _native, conv2d_hardsigmoid
from tests.kernels.common import FLOATS, examples
from tests.kernels.pointwise_cases import assert_same_layout

needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@pytest.fixture
def fused_calls(monkeypatch, set_threads):
    """Lists the calls of the fused operator."""
    # On one thread, torch keeps 1 x 1 convolutions from oneDNN.
    set_threads(2)
    calls, fused = [], _conv._FUSED

    def record(*arguments):
        calls.append(arguments)
        return fused.default(*arguments)

    monkeypatch.setattr(_conv, "_FUSED", fused and SimpleNamespace(default=record))
    return calls


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(_conv, "_MIN_SAVING", -math.inf)


def reference(input, weight, bias=None, *geometry, **named):
    bias = None if bias is None else bias.double()
    return ((conv2d(input.double(), weight.double(), bias, *geometry, **named) + 3) / 6).clamp(0, 1)


def operands(dtype=torch.float32, requires_grad=False):
    shapes = [(2, 2, 5, 4), (3, 2, 3, 3), (3,)]
    return [torch.randn(shape, dtype=dtype, requires_grad=requires_grad) for shape in shapes]


@st.composite
def problems(draw):
    random = draw(st.randoms(use_true_random=True))
    torch.manual_seed(random.randrange(1000))
    dtype = random.choice([*FLOATS, torch.float32, torch.float32, torch.float32])
    groups = random.choice([1, 1, 2, 4])

    def tensor(*shape):
        values = torch.randn(shape, dtype=dtype)
        last = values.contiguous(memory_format=torch.channels_last)
        return random.choice([values, values, last, last, values.mT.contiguous().mT])

    input = tensor(random.choice([0, 1, 2, 2, 3, 3]), groups * 2, 11, 9)
    if len(input) == 1 and random.random() < 0.5:
        input = input[0]
    weight = tensor(groups * 3, 2, random.randint(1, 4), random.randint(1, 4))
    bias = random.choice([None, torch.randn(groups * 6, dtype=dtype)[::2]])
    padding = random.choice([0, 1, (2, 0), [1], "valid", "same"])
    stride = 1 if padding == "same" else random.choice([1, 2, (1, 3)])
    return input, weight, bias, stride, padding, random.choice([1, 2, (2, 1)]), groups


@examples(60)
@given(problem=problems())
def test_matches_float64_in_the_layout_of_conv2d(at_any_size, problem):
    out = conv2d_hardsigmoid(*problem)
    slack = {"atol": 0.01, "rtol": 0} if out.dtype == torch.bfloat16 else {}
    assert_close(out, reference(*problem).to(problem[0].dtype), **slack)
    assert_same_layout(out, conv2d(*problem))


@needs_onednn
def test_fuses_only_where_the_result_is_much_the_larger(fused_calls):
    input, weight = torch.randn(2, 1, 128, 128), torch.randn(128, 1, 1, 1)
    conv2d_hardsigmoid(input, weight[:2])
    conv2d_hardsigmoid(input, weight, stride=4)
    assert not fused_calls
    out = conv2d_hardsigmoid(input, weight)
    assert len(fused_calls) == 1
    assert_close(out[:, :2], reference(input, weight[:2]).float())


def test_without_onednn(at_any_size, fused_calls, monkeypatch):
    tensors = operands()
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_close(conv2d_hardsigmoid(*tensors), reference(*tensors).float())
    assert not fused_calls
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", True)
    monkeypatch.setattr(_conv, "_FUSED", None)
    assert_close(conv2d_hardsigmoid(*tensors), reference(*tensors).float())


@pytest.mark.parametrize("which", range(3))
def test_a_nan_in_any_operand_reaches_the_result(at_any_size, which):
    tensors = operands()
    tensors[which].view(-1)[-1] = math.nan
    out = conv2d_hardsigmoid(*tensors)
    assert out.isnan().any()
    assert_close(out, reference(*tensors).float(), equal_nan=True)


def test_opposite_infinities_give_nan(at_any_size):
    input = torch.tensor([math.inf, -math.inf]).view(1, 2, 1, 1).repeat(2, 1, 3, 3)
    assert conv2d_hardsigmoid(input, torch.ones(1, 2, 3, 3)).isnan().all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_scan_for_outliers_sees_every_position(isa, dtype):
    values = torch.rand(20_003, dtype=dtype)
    assert _native.is_bounded(values, 2.0, 2)
    for place in (0, 9_000, -1):
        for outlier in (2, -2, math.nan):
            changed = values.clone()
            changed[place] = outlier
            assert not _native.is_bounded(changed, 2.0, 2)


@needs_onednn
@pytest.mark.parametrize("wanted", [(0, 1, 2), (0,), (1,), (2,)])
def test_gradients_of_the_fused_operator(at_any_size, fused_calls, wanted):
    tensors = operands()
    leaves = [tensors[i].requires_grad_() for i in wanted]
    out, expected = conv2d_hardsigmoid(*tensors, (2, 1), 1), reference(*tensors, (2, 1), 1).float()
    upstream = torch.randn_like(out)
    assert fused_calls
    assert {0, 1} < set(out.flatten().tolist())
    assert_close(*(torch.autograd.grad(y, leaves, upstream) for y in (out, expected)))


@pytest.mark.parametrize("count", [2, 3], ids=["no_bias", "bias"])
def test_first_and_second_derivatives(at_any_size, count):
    tensors = operands(torch.float64, requires_grad=True)[:count]
    assert torch.autograd.gradcheck(conv2d_hardsigmoid, tensors, fast_mode=True)
    assert torch.autograd.gradgradcheck(conv2d_hardsigmoid, tensors, fast_mode=True)


def test_a_small_convolution_is_differentiable_too():
    tensors = operands(torch.float64, requires_grad=True)
    assert_close(conv2d_hardsigmoid(*tensors), reference(*tensors))
    assert torch.autograd.gradcheck(conv2d_hardsigmoid, tensors, fast_mode=True)


def test_autocast_and_another_device(at_any_size):
    tensors = operands(requires_grad=True)
    with torch.autocast("cpu"):
        out = conv2d_hardsigmoid(*tensors)
    assert out.dtype == torch.bfloat16
    assert_close(out.double(), reference(*tensors), atol=0.02, rtol=0)
    assert conv2d_hardsigmoid(*(tensor.to("meta") for tensor in tensors)).shape == out.shape


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"stride": 0}, "non-positive stride"),
        ({"stride": (1, 1, 1)}, "expected stride"),
        ({"padding": -1}, "negative padding"),
        ({"padding": "full"}, "Invalid padding"),
        ({"padding": "same", "stride": 2}, "not supported for strided"),
        ({"dilation": 0}, "non-positive dilation"),
        ({"dilation": 9}, "Kernel size can't be greater"),
        ({"groups": 0}, "groups to be greater than 0"),
        ({"groups": 2}, "divisible by 2"),
        ({"bias": torch.ones(4)}, "expected bias"),
        ({"bias": torch.ones(3, dtype=torch.float64)}, "should be the same"),
        ({"weight": torch.ones(3, 5, 3, 3)}, "to have 5 channels"),
        ({"input": torch.ones(5, 4)}, "Expected 3D"),
    ],
)
def test_mistakes_are_named_as_by_conv2d(at_any_size, mistake, message):
    arguments = dict(zip(["input", "weight", "bias"], operands(), strict=True))
    with pytest.raises(RuntimeError, match=message):
        conv2d_hardsigmoid(**arguments | mistake)


def test_opcheck(at_any_size):
    input, weight, _ = operands(requires_grad=True)
    input = input.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    arguments = (input, weight, None, [1, 1], [1, 0], [1, 1], 1)
    torch.library.opcheck(torch.ops.speedgate.conv2d_hardsigmoid.default, arguments)


def test_compiles_to_one_graph_with_dynamic_shapes(at_any_size):
    torch.compiler.reset()
    compiled = torch.compile(conv2d_hardsigmoid, backend="aot_eager", fullgraph=True, dynamic=True)
    tensors = operands(requires_grad=True)
    actual, expected = compiled(*tensors, padding="same"), reference(*tensors, padding=1).float()
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(out.sum(), tensors) for out in (actual, expected)))
