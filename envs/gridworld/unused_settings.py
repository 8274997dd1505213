"""Settings of a YAML map that would have no effect."""

from collections.abc import Collection

from rlsuite.envs.errors import InputError
from rlsuite.envs.gridworld.layout import Layout


def _no_effect(layout: Layout, setting: str, cause: str) -> InputError:
    return InputError(f"{layout.name}: {setting} has no effect {cause}. Leave it out.")


def refuse_unused_rules(layout: Layout, replaced: Collection[str]) -> None:
    """A default may be spelt out. `replaced` names the rules that options give other values."""
    rules = layout.rules
    if rules.diagonal_cost != 1 and rules.moves == 4:
        raise _no_effect(layout, "`diagonal_cost`", "without `moves: 8`")
    if rules.diagonal_cost != 1 and rules.step_reward == 0 and "step_reward" not in replaced:
        raise _no_effect(layout, "`diagonal_cost`", "with a `step_reward` of 0")
    if rules.cut_corners and rules.moves == 4:
        raise _no_effect(layout, "`cut_corners`", "without `moves: 8`")
    if rules.slip_to != "sides" and rules.slip == 0 and "slip" not in replaced:
        raise _no_effect(layout, "`slip_to`", "without `slip`")


def refuse_unused_tile(layout: Layout, character: str, keys: Collection[str]) -> None:
    """`keys` are those that the legend gives for the character."""
    tile, entry = layout.legend[character], f"legend: {character!r}"
    # The options `start` and `goal` can place S and G.
    if keys and character not in "SG" and not (layout.cells == character).any():
        raise _no_effect(layout, entry, "while that character is not on the map")
    if "wind_strength" in keys and tile.wind_strength and not tile.wind:
        raise _no_effect(layout, f"{entry}: `wind_strength`", "without `wind`")
    # A goal may have wind, which blows once the option `goal` has made it floor.
    if tile.wind and (tile.kind in ("wall", "hole", "cliff") or tile.teleport or tile.jump):
        raise _no_effect(layout, f"{entry}: `wind`", "on a tile that the agent never walks from")
    if "reward" in keys and tile.reward and tile.kind == "wall":
        raise _no_effect(layout, f"{entry}: `reward`", "on a wall, where `bump_reward` is paid")
