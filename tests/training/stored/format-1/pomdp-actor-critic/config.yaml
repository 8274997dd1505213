env: rlsuite/POMDP-v0
env_kwargs:
  observation: belief
train_env_kwargs:
  expected_rewards: true
gamma: 0.95
algo: actor-critic
steps: 400
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 0.01
hyperparameters:
  gamma: 0.95
  learning_rate:
    start: 0.0003
    end: 0.0
  ent_coef: 0.01
  max_grad_norm: 10.0
  net_arch:
  - 8
  critic_speed: 10.0
evaluation:
  times: 2
  episodes: 2
  final_episodes: 4
  mode: auto
checkpoint_seconds: 60.0
