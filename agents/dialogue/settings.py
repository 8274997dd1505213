"""The dialogue agent's hyperparameters."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rlsuite.core.documents import Schema
from rlsuite.envs.dialogue.chats import DEFAULT_MODEL


class Settings(Schema):
    """A step is one reply learned from. The stages take their shares of the steps in order."""

    model: str = DEFAULT_MODEL
    """A Hugging Face name or folder, or `tiny`."""
    layers: int | Literal["all"] = 12
    """The layers, from the top, whose attention is trained. The default model copies earlier
    turns with heads ten to twelve layers down, so fewer layers cannot unlearn that. `all` trains
    every weight."""
    memory: int = Field(default=3, ge=1, le=64)
    """The turns that the model reads."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 on a GPU."""

    supervised_share: float = Field(default=0.36, ge=0, lt=1)
    backward_share: float = Field(default=0.0, ge=0, lt=1)
    """For fitting the backward model. With none, the pretrained model serves as one."""
    information_share: float = Field(default=0.04, ge=0, lt=1)
    """For single turns that are rewarded for coherence, the mutual-information stage."""

    supervised_learning_rate: float = Field(default=1e-3, ge=0)
    supervised_batch: int = Field(default=32, ge=1, le=65_536)

    learning_rate: float = Field(default=1e-3, ge=0)
    conversations: int = Field(default=8, ge=2, le=4096)
    """In one update."""
    replies: int = Field(default=3, ge=2, le=64)
    """Drawn at each turn of each conversation."""
    first_turns: int = Field(default=2, ge=1, le=1000)
    last_turns: int = Field(default=5, ge=1, le=1000)
    """The curriculum: self-play lasts `first_turns` at first, and grows to this."""
    gamma: float = Field(default=0.3, ge=0, le=1)
    temperature: float = Field(default=0.6, gt=0)
    max_reply_tokens: int = Field(default=28, ge=1, le=512)
    kl_penalty: float = Field(default=1.0, ge=0)
    """What a nat costs, in reward: of KL from the supervised model, and of the next two."""
    repeat_penalty: float = Field(default=4.0, ge=0)
    """In nats, for a token that repeats a pair of the conversation's. A triple costs it twice."""
    phrase_penalty: float = Field(default=1.0, ge=0)
    """In nats, times the log of how often recent replies have had the token's triple."""
    max_grad_norm: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.supervised_share + self.backward_share + self.information_share >= 1:
            raise ValueError("the stages' shares leave no steps for self-play.")
        if self.layers != "all" and self.layers < 1:
            raise ValueError(f"layers: expected `all` or at least 1, not {self.layers}.")
        if self.first_turns > self.last_turns:
            raise ValueError("first_turns is more than last_turns.")
        return self
