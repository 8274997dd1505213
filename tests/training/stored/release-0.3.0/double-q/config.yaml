env: Blackjack-v1
env_kwargs: {}
train_env_kwargs: {}
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: null
algo: double-q-learning
steps: 2000
seed: 0
n_envs: 1
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  gamma: 0.99
  initial_value: 0.0
  patience: 5
  learning_rate: 0.5
  epsilon:
    start: 1.0
    end: 0.0
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
