"""CSE on the graphs of Dynamo and torch.export, which have conventions of their own."""

import torch

from speedgate_passes import CSEPass, cse
from tests.passes.programs import Wrapped, from_dynamo, from_export, observe, separate_inputs


def removed(tracer, function):
    gm, inputs = tracer(function, separate_inputs)
    expected = observe(gm, inputs())
    assert observe(CSEPass()(gm).graph_module, inputs()) == expected
    count = cse(gm)
    gm.recompile()
    assert observe(gm, inputs()) == expected
    return count


def literals(x, y, z):
    return x * torch.tensor([1.0, 2.0, 3.0]) - y * torch.tensor([1.0, 2.0, 3.0])


def test_literals_merge():
    assert removed(from_dynamo, literals) == 1
    assert removed(from_export, literals) == 3


def test_sizes_are_not_changed_by_a_write_to_an_input():
    def function(x, y, z):
        before = torch.arange(x.size(0))
        z.add_(1)
        return before * torch.arange(x.size(0))

    assert removed(from_dynamo, function) >= 1


def test_metadata_is_not_trusted_of_a_tensor_that_is_reshaped_later():
    # Dynamo keeps one example for the tensor, which ends with three dimensions.
    def function(x, y, z):
        copy = x.clone()
        difference = copy.sum(-2) - copy.sum(1)
        return difference, copy.unsqueeze_(0)

    assert removed(from_dynamo, function) == 0


def modes(x, y, z):
    plain = x @ x
    with torch.autocast("cpu", torch.bfloat16):
        rounded = x @ x + x @ x
    sine, cosine = plain.sin(), plain.cos()
    return rounded, sine * cosine - cosine * sine


def test_duplicates_merge_within_a_mode_and_not_across():
    assert removed(from_dynamo, modes) == 2
    assert removed(from_export, modes) == 2


def test_an_exported_signature_follows_its_outputs():
    function = Wrapped(lambda x, y, z: (x.sin() + 1, x.sin()))
    program = torch.export.export(function, tuple(separate_inputs()))
    with program.graph_module._set_replace_hook(program.graph_signature.get_replace_hook()):
        assert cse(program.graph_module) == 1
    assert program.graph_signature.user_outputs == ("add", "sin")
