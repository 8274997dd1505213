"""A Go player's win rate, against opponents that it never trains with."""

from contextlib import ExitStack
from dataclasses import dataclass
from statistics import fmean

from rlsuite.agents.learner import Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.agents.registry import abilities_of
from rlsuite.core.documents import validate
from rlsuite.envs.go.env import Options
from rlsuite.envs.go.game import Go
from rlsuite.scenarios.go import matches, players, records
from rlsuite.training.config import Config, Layer, Stream
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.evaluation.episodes import acting
from rlsuite.training.report.results import Result, Section, as_text
from rlsuite.training.yardstick import Presenter, Score, Yardstick

OPPONENTS = {"random": 0, "rollouts-50": 50, "rollouts-500": 500}
"""The simulations behind each of their moves."""


def options_of(env_kwargs: Layer) -> Options:
    own = {key: value for key, value in env_kwargs.items() if key in Options.model_fields}
    return validate(Options, own, "env_kwargs")


@dataclass(frozen=True)
class _Games(Score):
    games: list[matches.Played]


@dataclass
class AgainstOpponents(Presenter):
    game: Go
    games: list[matches.Played]

    def summary(self) -> dict[str, str]:
        result = self.figures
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

    def picture(self) -> str:
        return as_text(matches.as_table(self.figures["opponents"]))

    def _samples(self) -> list[matches.Played]:
        """The first game with each colour against each of the last three opponents."""
        first: dict[tuple[str, str], matches.Played] = {}
        for each in self.games:
            first.setdefault((each.opponent, each.colour), each)
        return sorted(list(first.values())[-6:], key=lambda each: each.colour)

    def sections(self) -> list[Section]:
        from rlsuite.scenarios.go.figures import diagrams, shown_moves

        result = self.figures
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


class GoYardstick(Yardstick):
    measure_name = "Win rate"
    needs_bare_env = True

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        options = options_of(config.env_kwargs)
        self.game = Go(options.size, options.komi)
        self.title = f"{options.size}×{options.size} Go, komi {options.komi:g}"
        # Self-play goes on improving after it has outgrown the fixed opponents.
        self.picks_best = not abilities_of(config.algo).plays_itself

    def _play(
        self, player: players.Player, count: int, stream: Stream, gnu_go: str | None = None
    ) -> list[matches.Played]:
        """`count` games against each fixed opponent, or else `gnu_go`, half with each colour."""
        seed = self.config.seed_for(stream)
        opponents = {name: players.rollouts(each, seed + each) for name, each in OPPONENTS.items()}
        with ExitStack() as stack, separate_stream(seed):
            if gnu_go:
                opponents = {"GNU Go": stack.enter_context(players.gnu_go(gnu_go, seed))}
            return matches.play_matches(self.game, player, opponents, -(-count // 2), seed)

    def measure(self, learner: Learner, greedy: bool) -> dict[str, float]:
        games = self._play(
            players.learned(learner, greedy), self.config.evaluation.most_episodes, "selection"
        )
        return {
            name: matches.win_rate([each for each in games if each.opponent == name])
            for name in OPPONENTS
        }

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        """Without GNU Go, which not every machine has."""
        played = self.play_final(acting(learner, greedy), episodes)
        games = self._play(players.learned(learner, greedy), episodes, "test")
        return _Games(matches.win_rate(games), played, greedy, games)

    def references(self, learner: Learner, score: Score) -> Presenter:
        assert isinstance(score, _Games)
        games = list(score.games)
        count = len(score.episodes.returns)
        if program := players.find_gnu_go():
            games += self._play(players.learned(learner, score.greedy), count, "test", program)
        figures: Result = {
            "first_move": records.vertex(self.game, games[0].moves[0].action),
            "opponents": matches.tally_all(games),
        }
        if export := players.exported(learner):
            figures["without_search"] = matches.tally_all(self._play(export, count, "test"))
        return AgainstOpponents(figures, self.game, games)
