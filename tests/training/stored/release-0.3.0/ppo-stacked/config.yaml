env: rlsuite/Bidding-v0
env_kwargs:
  action: multiplier
  observation: belief
  budget: 175.0
  auctions: 25
  hold: 1
  action_range:
  - 0.09198
  - 2.299
train_env_kwargs:
  stagger: true
  reward: expected_profit
  shaping:
  - 98.5
  - 0.5168
wrappers: []
vec_wrappers: []
frame_stack: 2
shipped: true
gamma: null
algo: ppo
steps: 6000
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 0.02538
hyperparameters:
  policy: MlpPolicy
  learning_rate: 0.005
  n_steps: 16
  batch_size: 64
  n_epochs: 2
  gamma: 0.98
  gae_lambda: 0.3
  clip_range: 0.2
  normalize_advantage: true
  ent_coef: 0.01
  vf_coef: 0.5
  max_grad_norm: 0.5
  use_sde: false
  sde_sample_freq: -1
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 6
    - 6
    log_std_init: -1.5
  use_masks: false
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
