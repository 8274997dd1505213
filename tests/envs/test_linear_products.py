import copy

import pytest
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from rlsuite.networks.language import linear


def accelerated_layers(monkeypatch, capability, name="AMD EPYC"):
    """Their kinds, once their outputs and gradients have been found equal to torch's own."""
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name}, raising=False)
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), Conv1D(3, 7))
    linear.accelerate(fast := copy.deepcopy(plain))
    inputs, found = torch.randn(2, 4, 5), []
    for model in (plain, fast):
        outputs = model(inputs)
        found.append([outputs, *torch.autograd.grad(outputs.square().sum(), model.parameters())])
    torch.testing.assert_close(*found)
    return {type(fast[0]), type(fast[2])}


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_is_used_only_with_amds_avx512(monkeypatch):
    assert accelerated_layers(monkeypatch, "AVX512").isdisjoint({nn.Linear, Conv1D})
    assert accelerated_layers(monkeypatch, "AVX2") == {nn.Linear, Conv1D}
    assert accelerated_layers(monkeypatch, "AVX512", "Intel Xeon") == {nn.Linear, Conv1D}


@pytest.mark.parametrize(
    "operators",
    [{}, {"_linear_pointwise": lambda x: x}, {"_linear_pointwise": lambda x, w, *_: x @ w.t()}],
    ids=["gone", "with other arguments", "with another result"],
)
def test_torchs_own_product_serves_if_the_private_one_has_changed(monkeypatch, operators):
    monkeypatch.setattr(torch.ops, "mkldnn", type("Operators", (), operators), raising=False)
    assert accelerated_layers(monkeypatch, "AVX512") == {nn.Linear, Conv1D}
