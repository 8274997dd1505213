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
algo: a2c
steps: 6000
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  policy: MlpPolicy
  learning_rate: 0.005
  n_steps: 5
  gamma: 0.9
  gae_lambda: 0.7
  ent_coef: 0.0075
  vf_coef: 0.5
  max_grad_norm: 0.5
  rms_prop_eps: 1.0e-05
  use_rms_prop: false
  use_sde: false
  sde_sample_freq: -1
  normalize_advantage: false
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
