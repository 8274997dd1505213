"""Torch's optimizers, in subclasses that can be made, saved and loaded without torch's compiler.

Torch guards three methods against `torch.compile`, and the guard imports that compiler, which takes
a second. So does torch's `step`, so these save time only where the compiled path takes the steps.
"""

from inspect import unwrap

import torch


class _Unguarded(torch.optim.Optimizer):
    add_param_group = unwrap(torch.optim.Optimizer.add_param_group)
    state_dict = unwrap(torch.optim.Optimizer.state_dict)
    load_state_dict = unwrap(torch.optim.Optimizer.load_state_dict)


class Adam(_Unguarded, torch.optim.Adam):
    pass


class AdamW(_Unguarded, torch.optim.AdamW):
    pass


class RMSprop(_Unguarded, torch.optim.RMSprop):
    pass
