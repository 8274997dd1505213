# `rlsuite tune stock`. Copy it, and name your own env.
env: Pendulum-v1
algo: ppo
steps: 100000
study: {trials: 100, minutes: 15}
