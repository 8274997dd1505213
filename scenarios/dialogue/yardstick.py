"""The dialogue agent against its own supervised start, from held-out openers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rlsuite.agents.dialogue import tiny
from rlsuite.agents.dialogue.learner import DialogueAgent
from rlsuite.agents.learner import Learner
from rlsuite.core.documents import validate
from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue import corpus
from rlsuite.envs.dialogue.chats import Chat, DialogueSimulator, Options
from rlsuite.networks.language.chat_model import ChatModel
from rlsuite.scenarios.dialogue.conversations import (
    Talks,
    commonest_phrase,
    converse,
    ratio_interval,
    statistics,
)
from rlsuite.training.config import Config, Stream
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Result, Section, Table, as_text, number, with_interval
from rlsuite.training.yardstick import Presenter, Score, Yardstick

PRIVATE_PAGE = "private-conversations.html"

_SHOWN = 6


def as_agent(learner: Learner) -> DialogueAgent:
    if not isinstance(learner, DialogueAgent):
        raise InputError("This is not a run of `rlsuite dialogue train`.")
    return learner


def _without_folders(model: str) -> str:
    """A hub's name as it is, and a folder's last name alone."""
    is_folder = Path(model).is_absolute() or Path(model).is_dir()
    return Path(model).resolve().name if is_folder and model != tiny.NAME else model


def _table(result: Result) -> Table:
    sides = result["before"], result["after"]
    rows = {
        "Turns": [number(side["turns"]) for side in sides],
        "Distinct-1": [f"{side['distinct_1']:.3f}" for side in sides],
        "Distinct-2": [f"{side['distinct_2']:.3f}" for side in sides],
        "Words in a reply": [f"{side['words_per_reply']:.1f}" for side in sides],
        "Ended dull / repeat / cap": [" / ".join(map(str, s["endings"].values())) for s in sides],
        "Replies with the commonest phrase": [f"{s['commonest_phrase_share']:.1%}" for s in sides],
    }
    for name in result["after"]["rewards"]:
        rows[f"Reward: {name}"] = [f"{side['rewards'][name]:+.2f}" for side in sides]
    return [["", "Before", "After"], *([name, *cells] for name, cells in rows.items())]


@dataclass(frozen=True)
class _Talked(Score):
    talks: Talks


@dataclass
class AgainstSupervised(Presenter):
    talks: dict[str, Talks]
    """`before` and `after`."""
    title: str
    is_private: bool
    shortage: str

    def levels(self) -> dict[str, float]:
        return {"Supervised, on the test openers": self.figures["before"]["mean_return"]}

    def summary(self) -> dict[str, str]:
        result = self.figures
        before, after = result["before"], result["after"]
        lines = {
            "Model": result["model"],
            "Turns before": with_interval(before["turns"], before["turns_ci"]),
            "Turns after": with_interval(after["turns"], after["turns_ci"]),
            "After ÷ before": with_interval(result["turns_ratio"], result["turns_ratio_ci"]),
        }
        if not result["openers_unseen"]:
            lines["Openers"] = "seen in training: every test turn also occurs there"
        if self.shortage:
            lines["Few openers"] = self.shortage
        return lines

    def picture(self) -> str:
        return as_text(_table(self.figures))

    def _conversations(self) -> Section:
        before, after = (self.talks[name].chats[:_SHOWN] for name in ("before", "after"))
        pairs = [
            [one.transcript(), other.transcript()] for one, other in zip(before, after, strict=True)
        ]
        return Section(
            "Conversations",
            f"The first {len(pairs)} test openers. A's first turn is the opener, by a person.",
            table=[["Before", "After"], *pairs],
            prose=True,
        )

    def sections(self) -> list[Section]:
        result = self.figures
        figures = Section(
            "Before and after",
            f"Before is the supervised model. The cap is {result['max_turns']} turns. "
            f"Distinct-n is measured on {result['after']['words_compared']:,} words of each. "
            "Rewards are means over replies, before their weights.",
            table=_table(result),
        )
        if not self.is_private:
            return [figures, self._conversations()]
        where = f"They quote the corpus, so they are kept apart, in the run's {PRIVATE_PAGE}."
        return [figures, Section("Conversations", where)]

    def files(self) -> dict[str, str]:
        from rlsuite.training.report.page import write_page  # Matplotlib is slow to load

        if not self.is_private:
            return {}
        phrases = {
            f"Commonest phrase {name}": commonest_phrase(self.talks[name].replies)[0]
            for name in ("before", "after")
        }
        with TemporaryDirectory() as folder:
            write_page(
                page := Path(folder, PRIVATE_PAGE),
                lambda: [self._conversations()],
                title=f"Private {self.title}",
                subtitle="This page quotes your corpus, and a model that has learned from it.",
                summary=phrases,
                note="To share the results without this text, send report.html alone.",
            )
            return {PRIVATE_PAGE: page.read_text(encoding="utf-8")}


class DialogueYardstick(Yardstick):
    needs_bare_env = True

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        self.simulator = DialogueSimulator(validate(Options, config.env_kwargs, "env_kwargs"))
        self.simulator.prefer_device(config.device)
        sections = (config.env_kwargs, config.train_env_kwargs)
        self._is_private = any(
            each.get("corpus", corpus.DEFAULT) != corpus.DEFAULT for each in sections
        )
        """Whether the text is the user's own. A model that learned from it may say it again."""
        self.title = f"conversations from {Path(self.simulator.corpus.name).name}"

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        """Sampling alone lengthens conversations, so `auto` is greedy."""
        return (self.config.evaluation.mode != "sampled",)

    def _converse(
        self, agent: DialogueAgent, model: ChatModel, greedy: bool, stream: Stream, count: int
    ) -> Talks:
        agent.lend_scorers(self.simulator)
        openers = self.simulator.corpus.openers("test" if stream == "test" else "validation")
        decoding = agent.decoding(greedy)
        random = np.random.default_rng(self.config.seed_for(stream))

        def speak(conversations: Sequence[Sequence[str]]) -> list[str]:
            return model.reply(conversations, decoding, random)

        return converse(self.simulator, speak, openers[:count])

    def measure(self, learner: Learner, greedy: bool) -> float:
        agent, count = as_agent(learner), self.config.evaluation.most_episodes
        if not agent.is_warm:
            return np.nan
        return float(self._converse(agent, agent.policy, greedy, "selection", count).returns.mean())

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        agent, held_out = as_agent(learner), len(self.simulator.corpus.openers("test"))
        if episodes > max(held_out, self.config.evaluation.final_episodes or 0):
            raise InputError(
                f"episodes: each takes a test opener of its own, and the corpus has {held_out:,}."
            )
        talks = self._converse(agent, agent.policy, greedy, "test", episodes)
        played = Episodes(talks.returns, talks.returns, talks.turns)
        return _Talked(self.value_of(played), played, greedy, talks)

    def references(self, learner: Learner, score: Score) -> Presenter:
        assert isinstance(score, _Talked)
        agent, after = as_agent(learner), score.talks
        before = self._converse(agent, agent.supervised, score.greedy, "test", len(after.chats))
        talks = {"before": before, "after": after}
        sides = statistics(talks)
        if self._is_private:
            for side in sides.values():
                side["commonest_phrase"] = None
        figures = {
            "model": _without_folders(agent.settings.model),
            **sides,
            "turns_ratio": float(after.turns.mean() / before.turns.mean()),
            "turns_ratio_ci": ratio_interval(after.turns, before.turns),
            "max_turns": self.simulator.options.max_turns,
            "openers_unseen": bool(self.simulator.corpus.unseen_openers("test")),
        }
        return AgainstSupervised(figures, talks, self.title, self._is_private, self._shortage())

    def _shortage(self) -> str:
        """Each opener is played once, since a second time would be no new evidence."""
        counts, parts = self.config.evaluation, []
        wanted: dict[corpus.Part, int | None] = {
            "validation": counts.episodes,
            "test": counts.final_episodes,
        }
        for part, count in wanted.items():
            if count and (held_out := len(self.simulator.corpus.openers(part))) < count:
                parts.append(f"the {part} part has {held_out:,}, not {count:,}")
        return "; ".join(parts)

    def frames(self, learner: Learner, greedy: bool) -> Iterator[str]:
        agent, random = as_agent(learner), np.random.default_rng(self.config.seed_for("test"))
        chat = Chat(str(random.choice(self.simulator.corpus.openers("test"))))
        yield chat.transcript()
        while not self.simulator.is_over(chat):
            self.simulator.advance(
                [chat], agent.policy.reply([chat.turns], agent.decoding(greedy), random)
            )
            yield chat.transcript()
