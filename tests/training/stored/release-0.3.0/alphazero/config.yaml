env: rlsuite/Go-v0
env_kwargs:
  colour: random
  size: 5
train_env_kwargs: {}
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: null
algo: alphazero
steps: 4000
seed: 0
n_envs: 4
device: auto
normalize:
  observations: false
  rewards: false
reward_scale: 1.0
hyperparameters:
  channels: 4
  blocks: 1
  search: gumbel
  simulations: 8
  candidates: 8
  play_simulations: 8
  random_moves: 1.5
  margin_weight: 0.5
  td_lambda: 0.9
  moves_per_round: 8
  learning_rate:
    start: 0.003
    end: 0.0001
  weight_decay: 0.03
  batch_size: 32
  reuse: 4.0
  buffer_size: 200
  bfloat16: false
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
