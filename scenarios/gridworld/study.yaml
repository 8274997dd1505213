# `rlsuite tune gridworld`: a slippery lake, on a tenth of the shipped steps.
env: rlsuite/Gridworld-v0
env_kwargs: {layout: frozenlake-8x8}
algo: ppo
steps: 200000
evaluation: {times: 10}
study: {trials: 150, minutes: 15}
search:
  n_envs: {low: 1, high: 256, doubling: true}
  n_steps: {low: 8, high: 2048, doubling: true}
  batch_size: {low: 64, high: 2048, doubling: true}
  n_epochs: {low: 2, high: 10, log: true}
  learning_rate: {low: 1e-4, high: 3e-2, log: true}
  gae_lambda: {low: 0.2, high: 0.98, complement: true}
  ent_coef: {low: 1e-4, high: 0.05, log: true}
  normalize_advantage: [false, true]
