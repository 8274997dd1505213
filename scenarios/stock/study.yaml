# `rlsuite tune stock`. Copy it, and name your own env.
env: Acrobot-v1
algo: ppo
steps: 100000
n_envs: 8
study: {trials: 100, minutes: 15}
