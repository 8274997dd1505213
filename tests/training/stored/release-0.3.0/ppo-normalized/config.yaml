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
algo: ppo
steps: 30000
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
  n_steps: 16
  batch_size: 64
  n_epochs: 2
  gamma: 0.93
  gae_lambda: 0.82
  clip_range: 0.35
  normalize_advantage: true
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  use_sde: false
  sde_sample_freq: -1
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 6
    - 6
  use_masks: false
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
