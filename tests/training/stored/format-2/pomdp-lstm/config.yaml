env: rlsuite/POMDP-v0
env_kwargs:
  observation: with-action
train_env_kwargs:
  expected_rewards: true
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: 0.5
algo: recurrent-ppo
steps: 400
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 0.01
hyperparameters:
  policy: MlpLstmPolicy
  learning_rate:
    start: 0.003
    end: 0.0
  n_steps: 10
  batch_size: 40
  n_epochs: 1
  gamma: 0.5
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
    net_arch: []
    lstm_hidden_size: 4
evaluation:
  times: 2
  episodes: 2
  final_episodes: 4
  mode: auto
checkpoint_seconds: 60.0
