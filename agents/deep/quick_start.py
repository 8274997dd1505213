"""Building one of our SB3 subclasses, or its parent, without loading torch's compiler."""

from typing import Any, TypeVar

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from rlsuite import agents
from rlsuite.networks import optimizers

Model = TypeVar("Model", bound=BaseAlgorithm)

_HOMES = ("rlsuite.agents.deep.", "stable_baselines3.", "sb3_contrib.")
_QUICK = {
    torch.optim.Adam: optimizers.Adam,
    torch.optim.AdamW: optimizers.AdamW,
    torch.optim.RMSprop: optimizers.RMSprop,
}


def _set_up(model: Any) -> None:
    """SAC and TQC name torch's own Adam for α, so they are set up as if α were fixed."""
    given = getattr(model, "ent_coef", None)
    if given != "auto":
        model._setup_model()
        return
    model.ent_coef = 1.0
    model._setup_model()
    del model.ent_coef_tensor
    model.ent_coef = given
    model.log_ent_coef = torch.zeros(1, device=model.device, requires_grad=True)
    model.ent_coef_optimizer = optimizers.Adam([model.log_ent_coef], lr=model.lr_schedule(1))


def build(algorithm: type[Model], **arguments: Any) -> Model:
    """`algorithm(**arguments)`, with optimizers from `networks.optimizers` where those will do.

    The model's settings go on naming torch's classes, so what it saves opens without rlsuite.
    """
    is_known = algorithm.__name__ in agents.__all__ and algorithm.__module__.startswith(_HOMES)
    if not is_known or not isinstance(arguments["policy"], str):
        return algorithm(**arguments)
    arguments["_init_setup_model"] = False
    model = algorithm(**arguments)
    given = model.policy_kwargs
    usual = given.get("optimizer_class", torch.optim.Adam)
    quick: dict[str, object] = {"optimizer_class": _QUICK.get(usual, usual)}
    has_defaults = usual is torch.optim.Adam and given.get("optimizer_kwargs") is None
    if has_defaults and isinstance(model, OnPolicyAlgorithm):
        quick["optimizer_kwargs"] = {"eps": 1e-5}  # which SB3 gives only to torch's own Adam
    model.policy_kwargs = given | quick
    _set_up(model)
    added = {key: value for key, value in model.policy_kwargs.items() if key not in quick}
    model.policy_kwargs = added | given
    model.policy.optimizer_class = usual
    return model
