"""Replies learned from per second, beside TRL's RLOO, and the dialogue env's own speed.

An update is 8 prompts with 4 replies each, of exactly 16 tokens, in float32, with a KL penalty to a
reference model, a reward that costs nothing, gradient clipping and a step of Adam.

python benchmarks/dialogue_speed.py trl [MODEL TOP_LAYERS] | env
"""

import sys
import tempfile
import time
from itertools import pairwise
from statistics import median

from harness import header, isolated, median_seconds, row

PROMPTS, REPLIES, TOKENS, UPDATES = 8, 4, 16, 4


def rate(times):
    """From the times between updates, without the first."""
    return PROMPTS * REPLIES / median(b - a for a, b in pairwise(times[1:]))


def ours(model, layers):
    """The rate, and the prompts as the model saw them."""
    import numpy as np

    from rlsuite.agents.dialogue.learner import DialogueAgent
    from rlsuite.agents.learner import Setup
    from rlsuite.envs.dialogue.chats import Chat
    from rlsuite.training.env.vector import make_env

    rewards = {"length": lambda turns, reply: len(reply)}
    env = make_env("rlsuite/Dialogue-v0", {"partner": "self", "rewards": rewards}, 1)
    settings = {"model": model, "layers": layers, "conversations": PROMPTS, "replies": REPLIES}
    settings |= {"supervised_share": 0, "information_share": 0, "first_turns": 1, "last_turns": 1}
    settings |= {"max_reply_tokens": TOKENS, "temperature": 1, "learning_rate": 1e-6}
    agent = DialogueAgent(env, Setup(hyperparameters=settings, seed=0))
    template, prompts, times = agent.policy.template, [], []
    template.stops = frozenset()
    dialogues = [each for each in agent.simulator.corpus.parts["train"] if 150 < len(each[1]) < 170]

    def begin(random: np.random.Generator):
        chat = Chat(dialogues[len(prompts)][1])
        prompts.append(template.tokenizer.decode(agent.policy.prompt(chat.turns)))
        return chat

    agent.simulator.begin = begin
    agent.learn(UPDATES * PROMPTS * REPLIES, lambda: times.append(time.perf_counter()))
    return rate(times), prompts


def trl(model, prompts):
    import datasets
    import transformers
    from trl import RLOOConfig, RLOOTrainer

    times = [time.perf_counter()]

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            times.append(time.perf_counter())

    def length(completions, **_):
        return [float(len(each)) for each in completions]

    with tempfile.TemporaryDirectory() as folder:
        config = RLOOConfig(
            output_dir=folder,
            per_device_train_batch_size=PROMPTS * REPLIES,
            num_generations=REPLIES,
            max_completion_length=TOKENS,
            generation_kwargs={"min_new_tokens": TOKENS},
            max_steps=UPDATES,
            model_init_kwargs={"dtype": "float32"},
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            disable_dropout=True,
            shuffle_dataset=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
            report_to=[],
        )
        data = datasets.Dataset.from_dict({"prompt": prompts})
        trainer = RLOOTrainer(model, length, config, data, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return rate(times)


def env_steps(copies, arguments):
    """Per second, with human replies as the actions."""
    import gymnasium as gym

    from rlsuite.envs.dialogue.corpus import load_corpus

    replies = (each.reply for each in load_corpus().reply_pairs("train")[::7])
    name = "rlsuite.envs:rlsuite/Dialogue-v0"
    if copies:
        env = gym.make_vec(name, copies, autoreset_mode="SameStep", **arguments)
    else:
        env = gym.wrappers.Autoreset(gym.make(name, **arguments))
    env.reset(seed=0)
    steps = 1000 // max(copies, 1) if arguments else 1

    def play():
        for _ in range(steps):
            env.step([next(replies) for _ in range(copies)] if copies else next(replies))

    play()
    return steps * max(copies, 1) / median_seconds(play)


def against_trl(name="distilbert/distilgpt2", top=2):
    header("Model", "TRL", "Ours, all weights", "Ours, top layers")
    whole, texts = isolated(2, ours, name, "all")
    part, peer = isolated(2, ours, name, int(top))[0], isolated(2, trl, name, texts)
    cells = (f"{each:.1f} ({each / peer:.1f}×)" for each in (whole, part))
    row(name, f"{peer:.2f}", *cells)


def env_speed():
    header("Env, steps/s", "Single", "32 copies")
    for name, kwargs in {
        "Default": {},
        "No models": {"partner": "self", "rewards": {"novelty": 1, "continuation": 1}},
    }.items():
        row(name, *(f"{isolated(2, env_steps, copies, kwargs):,.1f}" for copies in (0, 32)))


if __name__ == "__main__":
    {"trl": against_trl, "env": env_speed}[sys.argv[1]](*sys.argv[2:])
