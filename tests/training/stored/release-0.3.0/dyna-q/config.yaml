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
algo: dyna-q
steps: 1000
seed: 0
n_envs: 1
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  gamma: 0.9
  initial_value: 0.0
  patience: 5
  learning_rate: 0.5
  epsilon: 0.5
  planning_steps: 10
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
