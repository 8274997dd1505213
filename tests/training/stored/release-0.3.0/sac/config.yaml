env: Pendulum-v1
env_kwargs:
  max_episode_steps: 40
  g: 2.0
train_env_kwargs: {}
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: null
algo: sac
steps: 12000
seed: 0
n_envs: 4
device: auto
normalize:
  observations: true
  rewards: true
reward_scale: 1.0
hyperparameters:
  policy: MlpPolicy
  learning_rate: 0.005
  buffer_size: 200
  learning_starts: 50
  batch_size: 32
  tau: 0.005
  gamma: 0.9
  train_freq: 1
  gradient_steps: 1
  optimize_memory_usage: false
  n_steps: 1
  ent_coef: auto
  target_update_interval: 1
  target_entropy: auto
  use_sde: false
  sde_sample_freq: -1
  use_sde_at_warmup: false
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 6
    - 6
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
