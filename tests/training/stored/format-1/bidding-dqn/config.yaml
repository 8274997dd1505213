env: rlsuite/Bidding-v0
env_kwargs:
  action: levels
  levels: 16
  budget: 140.0
  auctions: 20
  hold: 1
  action_range:
  - 8.93
  - 160.7
train_env_kwargs:
  stagger: true
  reward: expected_profit
  shaping:
  - 76.71
  - 0.5704
gamma: null
algo: dqn
steps: 400
seed: 0
n_envs: 2
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 0.02607
hyperparameters:
  policy: MlpPolicy
  learning_rate:
    start: 0.001
    end: 0.0
  buffer_size: 20
  learning_starts: 10
  batch_size: 8
  tau: 1.0
  gamma: 0.9
  train_freq: 4
  gradient_steps: 4
  optimize_memory_usage: false
  n_steps: 1
  target_update_interval: 20000
  exploration_fraction: 0.2
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.1
  max_grad_norm: 10.0
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 4
  double_q: true
  dueling: true
  prioritized_replay: true
  priority_alpha: 0.6
  priority_beta: 0.4
  loss: mse
  use_masks: true
  explore_per_env: true
evaluation:
  times: 4
  episodes: 2
  final_episodes: 5
  mode: auto
checkpoint_seconds: 60.0
