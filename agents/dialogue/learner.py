"""The dialogue agent's stages: warm start, backward model, mutual information, self-play."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from rlsuite.agents import torch_state
from rlsuite.agents.abilities import Abilities
from rlsuite.agents.dialogue import tiny
from rlsuite.agents.dialogue.self_play import SelfPlay
from rlsuite.agents.dialogue.settings import Settings
from rlsuite.agents.dialogue.supervised import add_likelihood_gradient
from rlsuite.agents.learner import Learner, Setup, State
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.chats import Chat, DialogueSimulator
from rlsuite.envs.dialogue.corpus import ReplyPair
from rlsuite.envs.dialogue.scorers import Scorers
from rlsuite.networks import optimizers
from rlsuite.networks.language.chat_model import ChatModel, load_pretrained
from rlsuite.networks.language.sampling import Decoding
from rlsuite.networks.language.template import Template

SUPERVISED, BACKWARD, INFORMATION, SELF_PLAY = range(4)
_WARM_UP = 0.05
_SINGLE_TURN_REWARDS = ("coherence", "backward", "novelty", "continuation")
"""Coherence alone would teach the policy to echo, which both models find likeliest."""


def _first_model(settings: Settings, simulator: DialogueSimulator, setup: Setup) -> ChatModel:
    if settings.model != tiny.NAME:
        model, tokenizer = load_pretrained(settings.model)
    else:
        tokenizer = tiny.fit_tokenizer(
            turn for each in simulator.corpus.parts["train"] for turn in each
        )
        model = tiny.new_model(len(tokenizer), setup.seed)
    return ChatModel(
        model,
        tokenizer,
        layers=None if settings.layers == "all" else settings.layers,
        memory=settings.memory,
        device=setup.device,
        bfloat16=None if settings.precision == "auto" else settings.precision == "bfloat16",
    )


class DialogueAgent(Learner):
    """`policy` learns, and `backward` predicts a turn from its reply.

    `supervised` is the policy as the warm start left it. It is the reference for the KL penalty,
    the forward scorer and the yardstick.
    """

    abilities = Abilities(
        unused=("n_envs", "normalize", "reward_scale", "wrappers", "vec_wrappers", "frame_stack"),
    )
    can_sample = True
    export_name = "model"
    Settings = Settings

    def __init__(self, env: EpisodeMonitor, setup: Setup) -> None:
        if not (
            env.has_attr("simulator")
            and isinstance(simulator := env.get_attr("simulator")[0], DialogueSimulator)
        ):
            raise InputError("dialogue: this algorithm is only for rlsuite/Dialogue-v0.")
        super().__init__(env, setup)
        self.simulator = simulator
        self.stage = SUPERVISED
        simulator.prefer_device(setup.device)
        self.policy = _first_model(self.settings, simulator, setup)
        self.supervised, self.backward = self.policy.fork(), self.policy.fork()
        self.path = "bfloat16" if self.policy.network.bfloat16 else "float32"
        self.scorers = Scorers(self.supervised, self.backward, self.settings.backward_share > 0)
        self.lend_scorers(simulator)
        self._seed, self._random = setup.seed, np.random.default_rng(setup.seed)
        self._recent: list[Sequence[int]] = []
        self._metrics: dict[str, float] = {}
        self._new_optimizer()

    def lend_scorers(self, simulator: DialogueSimulator) -> None:
        """Have `simulator` score with this agent's frozen models, unless it names its own."""
        if not (simulator.options.scorer or simulator.options.backward):
            simulator.reward_model.scorers = self.scorers
            simulator.reward_model.scales = self.simulator.reward_model.scales

    @property
    def is_warm(self) -> bool:
        """Whether `supervised` and `backward` are finished."""
        return self.stage > BACKWARD

    @property
    def _in_training(self) -> ChatModel:
        return self.backward if self.stage == BACKWARD else self.policy

    def _new_optimizer(self) -> None:
        self._weights = self._in_training.network.trained()
        self._optimizer = optimizers.Adam(self._weights.values(), 0.0, (0.9, 0.99), fused=True)

    def _next_stage(self) -> None:
        if self.stage == SUPERVISED:
            for each in self._frozen_models().values():
                torch_state.load_weights(each.network.trained(), self.policy.network.trained())
        self.stage += 1
        self._new_optimizer()

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        settings = self.settings
        shares = [settings.supervised_share, settings.backward_share, settings.information_share]
        marks = [0, *(np.cumsum(shares) * total_steps).round().astype(int).tolist(), total_steps]
        while True:
            while self.stage < SELF_PLAY and self.steps >= marks[self.stage + 1]:
                self._next_stage()
            self.policy.network.forget()  # what it remembers is in no checkpoint
            between_updates()
            if self.steps >= total_steps:
                return
            self.policy.network.forget()
            begin, end = marks[self.stage : self.stage + 2]
            begin = min(begin, self.steps)  # an extended run is ahead of its marks
            if self.is_warm:
                self._reinforce((self.steps - begin) / (end - begin))
            else:
                self._imitate(self.steps - begin, end - begin)

    def _reply_pairs(self, start: int, count: int) -> list[ReplyPair]:
        """From an endless series of shuffled passes over the training part."""
        reply_pairs = self.simulator.corpus.reply_pairs("train")
        epochs, places = np.divmod(np.arange(start, start + count), len(reply_pairs))
        size = len(reply_pairs)
        orders = {
            epoch: np.random.default_rng([self._seed, self.stage, epoch]).permutation(size)
            for epoch in set(epochs.tolist())
        }
        return [reply_pairs[orders[e][place]] for e, place in zip(epochs, places, strict=True)]

    def _imitate(self, done: int, total: int) -> None:
        """One step of maximum likelihood, with a rate that warms up and then falls to zero."""
        reply_pairs = self._reply_pairs(done, min(self.settings.supervised_batch, total - done))
        if self.stage == BACKWARD:
            reply_pairs = [ReplyPair((reply,), turns[-1]) for turns, reply in reply_pairs]
        examples = [self._in_training.example(*each) for each in reply_pairs]
        loss = add_likelihood_gradient(self._in_training.network, examples)
        self._metrics = {f"train/{'backward' if self.stage else 'supervised'}_loss": loss}
        rate = min((done + len(examples)) / (_WARM_UP * total), 1 - done / total)
        self._descend(self.settings.supervised_learning_rate * rate, len(examples))

    def _reinforce(self, progress: float) -> None:
        settings, count = self.settings, self.settings.conversations
        self_play = SelfPlay(
            self.policy, self.supervised, self.simulator, settings, self._random, self._recent
        )
        if self.stage == INFORMATION:
            chats = [Chat(*each.turns) for each in self._reply_pairs(self.steps, count)]
            rollout = self_play.play(chats, 1, only=_SINGLE_TURN_REWARDS)
        else:
            lengths = settings.last_turns - settings.first_turns + 1
            turns = settings.first_turns + int(lengths * min(2 * progress, 0.999))
            chats = [self.simulator.begin(self._random) for _ in range(count)]
            rollout = self_play.play(chats, turns, only=None)
        self_play.add_gradient(rollout)
        self._metrics = {
            f"rollout/{key}": float(np.mean(v)) for key, v in rollout.statistics.items()
        }
        fading = min(1.0, 2 * (1 - progress)) if self.stage == SELF_PLAY else 1
        self._descend(settings.learning_rate * fading, len(rollout.examples))

    def _descend(self, rate: float, steps: int) -> None:
        limit = self.settings.max_grad_norm
        norm = float(torch.nn.utils.clip_grad_norm_(self._weights.values(), limit))
        if not math.isfinite(norm):
            raise FloatingPointError("The gradient is not finite.")
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._metrics |= {"train/gradient_norm": norm, "train/learning_rate": rate}
        self.steps += steps

    def metrics(self) -> dict[str, float]:
        torch_state.check_finite(self._in_training.network.trained())
        return self._metrics

    def decoding(self, greedy: bool) -> Decoding:
        temperature = 0 if greedy else self.settings.temperature
        return Decoding(temperature, max_tokens=self.settings.max_reply_tokens)

    def predict(
        self, observations: Sequence[str], *, greedy: bool, **_: object
    ) -> tuple[Array, None]:
        conversations = [each.split("\n") for each in observations]
        random = np.random.default_rng(np.random.randint(2**31))
        replies = self.policy.reply(conversations, self.decoding(greedy), random)
        return np.array(replies, object), None

    def _frozen_models(self) -> dict[str, ChatModel]:
        """Those that begin from the warm start. A backward model that is never fitted does not."""
        fitted = {"backward": self.backward} if self.settings.backward_share else {}
        return {"supervised": self.supervised} | fitted

    def get_state(self) -> State:
        """Of a pretrained model, only the layers that were trained."""
        models = {"policy": self.policy} | self._frozen_models()
        tokenizer = self.policy.template.tokenizer
        return {
            "steps": self.steps,
            "stage": self.stage,
            "trunk": self.policy.network.fingerprint,
            "tokenizer": self.settings.model == tiny.NAME and tokenizer.backend_tokenizer.to_str(),
            "weights": torch_state.to_arrays({k: v.network.trained() for k, v in models.items()}),
            "moments": torch_state.moments_of(self._optimizer, self._weights),
            "random": self._random.bit_generator.state,
            "recent": self._recent,
            "scales": self.simulator.reward_model.scales,
        }

    def set_state(self, state: State, *, env_restored: bool) -> None:
        if not math.isclose(state["trunk"], self.policy.network.fingerprint, rel_tol=1e-9):
            raise ValueError(f"{self.settings.model} has changed since the run began")
        if state["tokenizer"]:
            template = Template(tiny.stored_tokenizer(state["tokenizer"]))
            self.policy.template = self.supervised.template = self.backward.template = template
        for name, model in ({"policy": self.policy} | self._frozen_models()).items():
            torch_state.load_weights(model.network.trained(), state["weights"][name])
        self.steps, self.stage, self._recent = state["steps"], state["stage"], state["recent"]
        self._random.bit_generator.state = state["random"]
        self.simulator.reward_model.scales.clear()
        self.simulator.reward_model.scales.update(state["scales"])
        self._new_optimizer()
        torch_state.load_moments(self._optimizer, self._weights, state["moments"])
        self.policy.network.forget()

    def export(self, path: Path) -> None:
        self.export_with_mode(path, greedy=True)

    def export_with_mode(self, path: Path, greedy: bool) -> None:
        """A Hugging Face folder. A fitted backward model is another, inside it."""
        path.mkdir(parents=True)
        self.policy.save(path, self.decoding(greedy))
        if self.settings.backward_share:
            self.backward.save(path / "backward")
