"""The warm start's gradient."""

from collections.abc import Sequence

from torch import Tensor

from rlsuite.agents.dialogue.estimator import likelihood_delta
from rlsuite.networks.language.likelihood import Example, Places, send_back
from rlsuite.networks.language.transformer import Transformer


def add_likelihood_gradient(network: Transformer, examples: Sequence[Example]) -> float:
    """Of the replies' cross-entropy per token, which it returns."""
    count, losses = sum(len(each.reply) for each in examples), []

    def delta(places: Places, logits: Tensor) -> Tensor:
        error, loss = likelihood_delta(logits, network.tensor(places.tokens))
        losses.append(float(loss.sum()))
        return error.div_(count)

    send_back(network, examples, delta)
    return sum(losses) / count
