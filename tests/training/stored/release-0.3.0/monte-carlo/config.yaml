env: rlsuite/Gridworld-v0
env_kwargs:
  max_episode_steps: 20
  layout: russell-norvig
train_env_kwargs:
  exploring_starts: true
  max_episode_steps: 10000
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: 0.9
algo: mc-prediction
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
  patience: 30
  learning_rate:
    start: 0.05
    end: 0.0
  policy: random
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
