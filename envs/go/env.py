"""`rlsuite/Go-v0`."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.documents import Schema, validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.core.random_streams import uniform
from rlsuite.envs.driver import Member
from rlsuite.envs.go import rendering, rules
from rlsuite.envs.go.game import Go
from rlsuite.envs.kernel_env import KernelEnv

Opponent = Callable[[Array, Array], int]


class Options(Schema):
    """The env's arguments. `GoEnv` describes them."""

    size: int = Field(default=5, ge=5, le=19)
    komi: float = Field(default=7.5, ge=-361, le=361)
    opponent: Literal["random", "self"] | Opponent = "random"
    colour: Literal["black", "white", "random"] = "black"
    render_mode: Literal["ansi", "rgb_array"] | None = None


class State(NamedTuple):
    board: Array
    legal: Array
    """[points + 1]. Passing is always allowed, so that no mask is empty."""


class Constants(NamedTuple):
    empty_board: Array
    komi: float
    replies_at_random: bool
    white_chance: float
    """That the agent plays White."""
    scratch: Array
    owners: Array


@leaf_kernel
def _plays_white(chance: float, stream: Array) -> bool:
    return uniform(stream, 0) < chance if 0 < chance < 1 else chance == 1


@leaf_kernel
def _reset(go: Constants, state: State, stream: Array) -> None:
    for index, value in enumerate(go.empty_board):
        state.board[index] = value
    if go.replies_at_random and _plays_white(go.white_chance, stream):
        rules.move_at_random(state.board, stream, 1, go.scratch)
    rules.write_legal(state.board, state.legal, go.scratch)


@leaf_kernel
def _step(go: Constants, state: State, action: int, stream: Array) -> tuple[float, bool]:
    mover = 1 if state.board[rules.TO_PLAY] == rules.BLACK else -1
    if not rules.try_move(state.board, action, go.scratch):
        return -1.0, True
    if go.replies_at_random:
        rules.move_at_random(state.board, stream, 1, go.scratch)
    rules.write_legal(state.board, state.legal, go.scratch)
    if not rules.is_over(state.board):
        return 0.0, False
    rules.write_areas(state.board, go.owners, go.scratch)
    return mover * np.sign(go.owners.sum() - go.komi), True


@leaf_kernel
def _observe(go: Constants, state: State, out: Array) -> None:
    planes = out.reshape(len(go.owners), rules.PLANES)
    rules.write_planes(state.board, planes, go.scratch)
    for point in range(len(planes)):
        planes[point, rules.LEGAL] = state.legal[point]


class GoEnv(KernelEnv):
    """Play Go: captures, no suicide, positional superko, and area scoring with komi.

    Action `row · size + column` counts from the top left, and `size²` passes. `action_masks()`
    gives the legal ones. A game ends at two passes in a row, or after 3 · size² moves, and every
    stone then on the board counts as alive. The last reward is 1 for a win, −1 for a loss and 0 for
    a tie. An illegal move loses at once.

    An observation is [size, size, 8], as the player to move sees it. Its planes are: own stones,
    the other's stones, legal points, stones whose chain has one liberty, or two, whether the last
    move was a pass, whether Black is to move, and ones.

    Arguments:
        size: 5 to 19.
        komi: the points added to White's area.
        opponent: "random" plays any legal point that its own stones don't ring, or else passes.
            A function from an observation and a mask to an action is your own opponent.
            With "self" the agent plays both colours, and a reward is for the one who just moved.
        colour: the agent's: "black", "white", or "random" for each game.
        render_mode: "ansi" or "rgb_array".
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012
    has_masks = True

    def __init__(self, **arguments: object) -> None:
        self.options = options = validate(Options, arguments, "Go")
        self.game = game = Go(options.size, options.komi)
        empty = game.start()
        constants = Constants(
            empty_board=empty[0],
            komi=game.komi,
            replies_at_random=options.opponent == "random",
            white_chance={"black": 0.0, "random": 0.5, "white": 1.0}[options.colour],
            scratch=rules.new_scratch(empty),
            owners=np.zeros(game.points, np.int8),
        )
        super().__init__(
            constants=constants,
            state=State._make([(np.int64, empty.size), (bool, game.points + 1)]),
            observation_space=spaces.Box(0, 1, game.shape),
            action_space=spaces.Discrete(game.points + 1),
            reset=_reset,
            step=_step,
            observe=_observe,
            render_mode=options.render_mode,
        )

    def allocate(self, count: int) -> None:
        super().allocate(count)
        self.states.board[:] = self.constants.empty_board
        self.states.legal[:] = True

    def _reply(self, opponent: Opponent, waiting: Array) -> Array:
        """The user's opponent moves where it is `waiting` [N]. Returns its rewards."""
        copies = waiting.nonzero()[0]
        observations = self.observe_copies(copies)
        actions = np.zeros(len(waiting), np.int64)
        for copy in copies.tolist():
            legal = self.states.legal[copy]
            action = np.array(opponent(observations[copy], legal.copy()), np.int64).item()
            if not (0 <= action < len(legal) and legal[action]):
                raise InputError(f"The opponent chose {action}, which is not a legal move.")
            actions[copy] = action
        return self.step_only(waiting, actions)

    def reset_copies(self, copies: Array) -> None:
        super().reset_copies(copies)
        if callable(opponent := self.options.opponent):
            waiting = np.zeros(len(self.streams), bool)
            for copy in copies.tolist():
                waiting[copy] = _plays_white(self.constants.white_chance, self.streams[copy])
            self._reply(opponent, waiting)

    def step_copies(self, actions: Member) -> Array:
        rewards = super().step_copies(actions)
        if callable(opponent := self.options.opponent):
            rewards -= self._reply(opponent, self.episodes.live & ~self.episodes.terminated)
        return rewards

    def mask_copies(self, copies: Array) -> Array:
        return np.array(self.states.legal)

    def check_state(self, saved: Mapping[str, Array]) -> None:
        self.game.check(saved["state/board"])

    def render_copy(self, copy: int) -> str | Array:
        board = self.game.stones(self.states.board[copy : copy + 1])[0]
        return (
            rendering.as_text(board) if self.render_mode == "ansi" else rendering.as_picture(board)
        )
