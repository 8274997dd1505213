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
algo: reinforce
steps: 8000
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  gamma: 0.9
  learning_rate: 0.003
  ent_coef: 0.0075
  max_grad_norm: 10.0
  net_arch:
  - 6
  - 6
  baseline: true
  longest_episode: 10000
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
