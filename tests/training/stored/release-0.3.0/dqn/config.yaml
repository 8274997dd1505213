env: rlsuite/Gridworld-v0
env_kwargs:
  max_episode_steps: 20
  layout: russell-norvig
train_env_kwargs:
  exploring_starts: true
  max_episode_steps: 50
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: 0.9
algo: dqn
steps: 3000
seed: 0
n_envs: 2
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  policy: MlpPolicy
  learning_rate: 0.005
  buffer_size: 200
  learning_starts: 50
  batch_size: 32
  tau: 1.0
  gamma: 0.9
  train_freq: 1
  gradient_steps: 1
  optimize_memory_usage: false
  n_steps: 2
  target_update_interval: 70
  exploration_fraction: 0.1
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.5
  max_grad_norm: 10.0
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 6
    - 6
    activation_fn: Tanh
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
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
