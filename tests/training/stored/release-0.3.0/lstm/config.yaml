env: rlsuite/POMDP-v0
env_kwargs:
  observation: with-action
train_env_kwargs:
  expected_rewards: true
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: 0.75
algo: recurrent-ppo
steps: 3000
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 0.01
hyperparameters:
  policy: MlpLstmPolicy
  learning_rate: 0.005
  n_steps: 16
  batch_size: 64
  n_epochs: 2
  gamma: 0.75
  gae_lambda: 0.8
  clip_range: 0.2
  normalize_advantage: true
  ent_coef: 0.1
  vf_coef: 0.5
  max_grad_norm: 0.5
  use_sde: false
  sde_sample_freq: -1
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 6
    lstm_hidden_size: 4
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
