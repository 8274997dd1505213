env: rlsuite/Gridworld-v0
env_kwargs:
  max_episode_steps: 1000
  layout: inputs/map.txt
  slip: 0.2
train_env_kwargs:
  exploring_starts: true
  max_episode_steps: 50
gamma: 0.99
algo: ppo
steps: 400
seed: 0
n_envs: 2
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  policy: MlpPolicy
  learning_rate:
    start: 0.003
    end: 0.0
  n_steps: 10
  batch_size: 20
  n_epochs: 4
  gamma: 0.99
  gae_lambda: 0.7
  clip_range: 0.2
  normalize_advantage: false
  ent_coef: 0.0075
  vf_coef: 0.5
  max_grad_norm: 0.5
  use_sde: false
  sde_sample_freq: -1
  stats_window_size: 100
  policy_kwargs:
    net_arch:
    - 4
  use_masks: false
evaluation:
  times: 4
  episodes: 2
  final_episodes: 5
  mode: auto
checkpoint_seconds: 60.0
