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
algo: td3
steps: 6000
seed: 0
n_envs: 1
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
  tau: 0.005
  gamma: 0.9
  train_freq: 1
  gradient_steps: 1
  action_noise:
    kind: ornstein-uhlenbeck
    sigma: 0.3
  optimize_memory_usage: false
  n_steps: 1
  policy_delay: 2
  target_policy_noise: 0.0
  target_noise_clip: 0.5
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
