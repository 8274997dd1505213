"""Training the dialogue agent: its shipped settings, and the corpus as a private input."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from rlsuite.agents.dialogue import tiny
from rlsuite.agents.dialogue.learner import DialogueAgent
from rlsuite.core.documents import Document
from rlsuite.envs.dialogue import corpus
from rlsuite.envs.dialogue.rewards import DEFAULT_REWARDS
from rlsuite.scenarios.dialogue.checks import check_settings
from rlsuite.scenarios.dialogue.yardstick import DialogueYardstick
from rlsuite.scenarios.shipped import shipped_settings
from rlsuite.training.config import Layer, merge
from rlsuite.training.scenario import Scenario


class DialogueScenario(Scenario):
    yardstick = DialogueYardstick
    needs: ClassVar[Mapping[type, str]] = {
        DialogueAgent: "cannot write text. Leave it out, or see CandidateReplies in the manual."
    }
    default_algo = "dialogue"
    uncopied_inputs = ("corpus",)
    shipped_depends_on = ("hyperparameters.model",)

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        check_settings(given)
        table = shipped_settings("dialogue")
        is_tiny = given.get("hyperparameters", {}).get("model") == tiny.NAME
        rewards = {"env_kwargs": {"rewards": DEFAULT_REWARDS}}
        return merge(rewards, table["every model"], table["tiny"] if is_tiny else {})

    @classmethod
    def input_files(cls, env_kwargs: Layer) -> dict[str, Path]:
        source = env_kwargs.get("corpus", corpus.DEFAULT)
        is_file = isinstance(source, str) and source != corpus.DEFAULT
        return {"corpus": Path(source)} if is_file else {}
