env: rlsuite/Gridworld-v0
env_kwargs:
  max_episode_steps: 20
  layout: russell-norvig
train_env_kwargs:
  exploring_starts: true
  max_episode_steps: 50
gamma: 1.0
algo: dyna-q
steps: 400
seed: 0
n_envs: 1
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  gamma: 1.0
  initial_value: 0.0
  patience: 1000
  learning_rate:
    start: 0.3
    end: 0.0
  epsilon: 0.5
  planning_steps: 10
evaluation:
  times: 2
  episodes: 2
  final_episodes: 4
  mode: auto
checkpoint_seconds: 60.0
