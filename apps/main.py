"""The `rlsuite` command."""

from rlsuite.apps import backprop, bidding, console, dialogue, go, gridworld, pomdp, runs, tune

app = console.application("Reinforcement learning, each result measured against a yardstick.")
app.add_typer(gridworld.app, name="gridworld")
app.add_typer(pomdp.app, name="pomdp")
app.add_typer(bidding.app, name="bidding")
app.add_typer(dialogue.app, name="dialogue")
app.add_typer(go.app, name="go")
app.command()(backprop.backprop)
for command in (
    runs.train,
    tune.tune,
    runs.resume,
    runs.evaluate,
    runs.compare,
    runs.play,
    runs.export,
):
    app.command()(command)


def main() -> None:
    console.run(app)


if __name__ == "__main__":
    main()
