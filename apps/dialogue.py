"""Teach a language model to keep a conversation alive. The same as `rlsuite dialogue`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from rlsuite.apps import console, options
from rlsuite.apps.shared import Training, given, load_run, trains

app = console.application("Teach a language model to keep a conversation alive.")


@app.command()
@trains(algo="Only dialogue.", steps="Replies to learn from, in all stages.")
def train(
    training: Training,
    model: Annotated[
        str | None,
        Option(help="A Hugging Face name or folder, or tiny. Default: SmolLM2-135M-Instruct."),
    ] = None,
    corpus: Annotated[
        Path | None, Option(help="JSON, JSONL, CSV or a transcript. Default: chitchat.")
    ] = None,
) -> None:
    """Warm-start a model on a corpus, train it in self-play, and compare before with after."""
    if model and model != "tiny" and Path(model).is_dir():
        model = str(Path(model).absolute())
    own = {"env_kwargs": given(corpus=corpus), "hyperparameters": given(model=model)}
    training.run({"env": "rlsuite/Dialogue-v0", **own})


@app.command()
def chat(
    run: options.Run,
    rewards: Annotated[bool, Option("--rewards", help="Show each reply's rewards.")] = False,
    temperature: Annotated[float, Option(min=0, help="0 is greedy.")] = 0.0,
    checkpoint: options.Which = options.Checkpoint.best,
    seed: options.Seed = None,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
) -> None:
    """Talk with a run's policy. /rewards shows or hides the rewards, /new begins again."""
    from rlsuite.scenarios.dialogue.chat import Conversation

    with load_run(run, allow_import, checkpoint=checkpoint.value, device=device) as loaded:
        conversation = Conversation(loaded.learner, temperature, seed)
        print("Say something. The commands are /rewards, /new and /quit.", file=sys.stderr)
        for line in console.typed_lines():
            if line == "/new":
                conversation.turns.clear()
            elif line == "/rewards":
                rewards = not rewards
            else:
                print("bot>", console.printable(conversation.say(line)), flush=True)
            if rewards and conversation.turns:
                terms = conversation.rewards().items()
                text = "  ".join(f"{name} {value:+.2f}" for name, value in terms)
                print("    ", console.printable(text), flush=True)


if __name__ == "__main__":
    console.run(app)
