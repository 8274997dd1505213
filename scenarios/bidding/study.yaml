# `rlsuite tune bidding`: PPO on beliefs in the default market, on a tenth of the shipped steps.
env: rlsuite/Bidding-v0
algo: ppo
steps: 1500000
evaluation: {times: 5, episodes: 256}
study: {trials: 100, minutes: 15}
search:
  n_steps: {low: 8, high: 256, doubling: true}
  batch_size: {low: 256, high: 4096, doubling: true}
  n_epochs: {low: 1, high: 6}
  learning_rate: {low: 1e-4, high: 1e-2, log: true}
  gamma: {low: 0.7, high: 0.995, complement: true}
  gae_lambda: {low: 0.0, high: 0.95}
  ent_coef: {low: 1e-4, high: 0.05, log: true}
  policy_kwargs.log_std_init: {low: -2.5, high: 0.0}
