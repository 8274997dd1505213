"""A residual network over a board."""

import torch
from torch import Tensor, nn


class _Convolution(nn.Conv2d):
    """3×3, on [N, C, H, W], or on [2, C, H, W, N / 2].

    oneDNN vectorises along the last axis, and a board's row is too short for that. With the batch
    there instead, a small board goes up to 1.6 times as fast.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(self.weight)

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == 4:
            return super().forward(input)
        return nn.functional.conv3d(input, self.weight[..., None], self.bias, padding=(1, 1, 0))


class _Block(nn.Module):
    """It begins as the identity, so it trains without normalisation (Zhang et al. 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (_Convolution(channels, channels) for _ in range(2))
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return change.add_(features).relu_()


class BoardNetwork(nn.Module):
    """From [N, size, size, planes] to logits [N, points + 1], values [N] and owners [N, points].

    The last logit is for passing. A value lies in (−1, 1). An owner is the logit that a point ends
    as the mover's, which teaches far more from each game than its result alone (Wu 2019).
    """

    def __init__(self, planes: int, channels: int, blocks: int) -> None:
        super().__init__()
        self.stem = _Convolution(planes, channels)
        self.blocks = nn.Sequential(*(_Block(channels) for _ in range(blocks)))
        self.per_point = nn.Linear(channels, 2)
        self.per_board = nn.Sequential(nn.Linear(channels, 64), nn.ReLU(), nn.Linear(64, 2))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = observations.shape[0]
        if observations.is_cpu and not torch.compiler.is_exporting() and count % 8 == 0:
            # Two halves, because torch passes oneDNN by when the first axis has length 1.
            observations = observations.unflatten(0, (2, -1)).movedim(1, 3).contiguous()
        features = self.blocks(self.stem(observations.movedim(-1, 1)).relu_())
        features = features.movedim(1, -1).flatten(1, 2).float()
        with torch.autocast(features.device.type, enabled=False):  # Close values must not tie.
            points = self.per_point(features).movedim(1, -2).flatten(0, -3)
            board = self.per_board(features.mean(dim=1)).flatten(0, -2)
        return torch.cat([points[..., 0], board[:, :1]], dim=1), board[:, 1].tanh(), points[..., 1]
