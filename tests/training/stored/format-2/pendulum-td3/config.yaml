env: Pendulum-v1
env_kwargs:
  max_episode_steps: 20
train_env_kwargs: {}
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: false
gamma: null
algo: td3
steps: 400
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  policy: MlpPolicy
  learning_rate:
    start: 0.01
    end: 0.0
  buffer_size: 200
  learning_starts: 40
  batch_size: 16
  tau: 0.005
  gamma: 0.99
  train_freq: 1
  gradient_steps: 1
  optimize_memory_usage: false
  n_steps: 1
  policy_delay: 2
  target_policy_noise: 0.2
  target_noise_clip: 0.5
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 8
evaluation:
  times: 2
  episodes: 2
  final_episodes: 4
  mode: auto
checkpoint_seconds: 60.0
