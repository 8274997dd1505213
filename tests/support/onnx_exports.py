"""A third of each ONNX export goes on listing the operators that torch can translate."""

import functools

from torch.onnx._internal.exporter._registration import ONNXRegistry

_listed_once = functools.cache(ONNXRegistry.from_torchlib)


def reuse_translations(patch):
    patch(ONNXRegistry, "from_torchlib", staticmethod(_listed_once))
