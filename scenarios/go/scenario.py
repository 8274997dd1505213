"""Learning Go: shipped settings for each algorithm and size of board."""

from rlsuite.agents.registry import abilities_of
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError
from rlsuite.scenarios.go.yardstick import GoYardstick, options_of
from rlsuite.scenarios.shipped import shipped_settings
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.scenario import Scenario


class GoScenario(Scenario):
    yardstick = GoYardstick
    default_algo = "alphazero"
    wants_masks = True

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        table = shipped_settings("go")
        size = options_of(given.get("env_kwargs", {})).size
        if abilities_of(given["algo"]).has_memory:
            raise InputError("algo: the whole board is in view, so use maskable-ppo.")
        by_size = table["algorithms"].get(given["algo"], {})
        layers = (settings for smallest, settings in by_size.items() if size >= smallest)
        return merge(table["every algorithm"], *layers)

    @classmethod
    def terms(cls, config: Config) -> Document:
        return options_of(config.env_kwargs).model_dump(include={"size", "komi"})
