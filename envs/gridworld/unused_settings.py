"""Settings of a YAML map that would have no effect."""

from collections.abc import Iterator

from rlsuite.envs.gridworld.layout import Layout, Rules, Tile


def _in_rules(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.diagonal_cost != 1 and rules.moves == 4:
        yield "`diagonal_cost`", "without `moves: 8`"
    if rules.diagonal_cost != 1 and rules.step_reward == 0:
        yield "`diagonal_cost`", "with a `step_reward` of 0"
    if rules.cut_corners and rules.moves == 4:
        yield "`cut_corners`", "without `moves: 8`"


def _in_tile(tile: Tile) -> Iterator[tuple[str, str]]:
    if tile.wind_strength not in (0, Tile().wind_strength) and not tile.wind:
        yield "`wind_strength`", "without `wind`"
    # A goal may have wind, which blows once the option `goal` has made it floor.
    if tile.wind and (tile.kind in ("wall", "hole", "cliff") or tile.teleport or tile.jump):
        yield "`wind`", "on a tile that the agent never walks from"
    if tile.reward and tile.kind == "wall":
        yield "`reward`", "on a wall, where `bump_reward` is paid"


def unused_settings(layout: Layout) -> Iterator[str]:
    """A sentence for each. A default may be spelled out."""
    found = list(_in_rules(layout.rules))
    for character, tile in layout.legend.items():
        found += [(f"legend: {character!r}: {key}", cause) for key, cause in _in_tile(tile)]
    for setting, cause in found:
        yield f"{layout.name}: {setting} has no effect {cause}. Leave it out."
