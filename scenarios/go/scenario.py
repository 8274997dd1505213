"""Learning Go, against opponents that the learner never trains with."""

from collections.abc import Mapping
from contextlib import ExitStack
from statistics import fmean
from typing import Any

from rlsuite.agents.learner import Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.documents import validate
from rlsuite.core.errors import InputError
from rlsuite.envs.go.game import Go
from rlsuite.envs.go.vector import Options
from rlsuite.scenarios.go import matches, players, records
from rlsuite.training.config import Config, Stream, merge
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Result, Section, as_text
from rlsuite.training.scenario import Scenario

OPPONENTS = {"random": 0, "rollouts-50": 50, "rollouts-500": 500}
"""The simulations behind each of their moves."""


def _options(env_kwargs: Mapping[str, Any]) -> Options:
    own = {key: value for key, value in env_kwargs.items() if key in Options.model_fields}
    return validate(Options, own, "env_kwargs")


class GoScenario(Scenario):
    measure_name = "Win rate"
    wants_masks = True

    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        table = cls.settings_file()
        algo, size = given.get("algo", "alphazero"), _options(given.get("env_kwargs", {})).size
        if algo == "recurrent-ppo":
            raise InputError("algo: the whole board is in view, so use maskable-ppo.")
        by_size = table["algorithms"].get(algo, {})
        layers = (settings for smallest, settings in by_size.items() if size >= smallest)
        return merge({"algo": algo}, table["every algorithm"], *layers)

    @classmethod
    def problem(cls, config: Config) -> dict[str, Any]:
        return _options(config.env_kwargs).model_dump(include={"size", "komi"})

    @classmethod
    def score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        """Without GNU Go, which not every machine has."""
        tallies = (each for name in OPPONENTS for each in result["opponents"][name].values())
        return cls.measure_name, fmean(each["win_rate"] for each in tallies)

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        options = _options(config.env_kwargs)
        self.game = Go(options.size, options.komi)
        self.title = f"{options.size}×{options.size} Go, komi {options.komi:g}"
        # Self-play goes on improving after it has outgrown the fixed opponents.
        self.picks_best = config.algo != "alphazero"
        self._games: list[matches.Played] = []

    def _play(
        self,
        player: players.Player,
        count: int,
        stream: Stream,
        outsider: str | None = None,
    ) -> list[matches.Played]:
        """`count` games against each opponent, half with each colour."""
        seed = self.config.seed_for(stream)
        opponents = {name: players.rollouts(each, seed + each) for name, each in OPPONENTS.items()}
        with ExitStack() as stack, separate_stream(seed):
            if outsider:
                opponents["GNU Go"] = stack.enter_context(players.gnu_go(outsider, seed))
            return matches.play_matches(self.game, player, opponents, -(-count // 2), seed)

    def measure(self, learner: Learner, greedy: bool) -> dict[str, float]:
        games = self._play(
            players.learned(learner, greedy), self.config.evaluation.most_episodes, "selection"
        )
        return {
            name: matches.win_rate([each for each in games if each.opponent == name])
            for name in OPPONENTS
        }

    def held_out_measure(self, learner: Learner, greedy: bool, played: Episodes) -> float:
        return matches.win_rate(
            self._play(players.learned(learner, greedy), len(played.returns), "test")
        )

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        self._games = self._play(
            players.learned(learner, greedy), episodes, "test", players.find_gnu_go()
        )
        result: Result = {
            "first_move": records.vertex(self.game, self._games[0].moves[0].action),
            "opponents": matches.tally_all(self._games),
        }
        if export := players.exported(learner):
            result["without_search"] = matches.tally_all(self._play(export, episodes, "test"))
        return result

    def levels(self, result: Result) -> dict[str, float]:
        return {}

    def summary(self, result: Result) -> dict[str, str]:
        lines = {"First move": result["first_move"]}
        for name, by_colour in result["opponents"].items():
            black, white = (by_colour[each]["win_rate"] for each in matches.COLOURS)
            lines[f"Against {name}"] = f"wins {black:.0%} as Black and {white:.0%} as White"
        if tallies := result.get("without_search"):
            rates = (
                f"{fmean(each['win_rate'] for each in by_colour.values()):.0%} against {name}"
                for name, by_colour in tallies.items()
            )
            lines["As exported"] = f"without the search, it wins {', '.join(rates)}"
        return lines

    def picture(self, result: Result) -> str:
        return as_text(matches.as_table(result["opponents"]))

    def _samples(self) -> list[matches.Played]:
        """The first game with each colour against each of the last three opponents."""
        first: dict[tuple[str, str], matches.Played] = {}
        for each in self._games:
            first.setdefault((each.opponent, each.colour), each)
        return sorted(list(first.values())[-6:], key=lambda each: each.colour)

    def sections(self, learner: Learner, greedy: bool, result: Result) -> list[Section]:
        from rlsuite.scenarios.go.figures import diagrams, shown_moves

        return [
            Section(
                "Against each opponent",
                "An opponent's first move is a random point. The rollout players search with that "
                "many random games a move. GNU Go, where it is installed, plays at level 10.",
                table=matches.as_table(result["opponents"]),
            ),
            Section(
                "Sample games",
                f"The first game of each kind after {shown_moves(self.game)} moves, with each "
                "stone's move number. The run's games folder has them in full, as SGF.",
                diagrams(self.game, self._samples()),
            ),
        ]

    def files(self) -> dict[str, str]:
        texts = {}
        for each in self._samples():
            black, white = ("rlsuite", each.opponent)[:: matches.COLOURS[each.colour]]
            file = f"games/{each.colour}-against-{each.opponent.lower().replace(' ', '-')}.sgf"
            texts[file] = records.as_sgf(self.game, each.moves, each.final, black, white)
        return texts
