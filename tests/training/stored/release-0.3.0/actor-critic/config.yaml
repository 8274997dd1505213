env: Pendulum-v1
env_kwargs:
  max_episode_steps: 40
  g: 2.0
train_env_kwargs: {}
wrappers: []
vec_wrappers: []
frame_stack: 1
shipped: true
gamma: null
algo: actor-critic
steps: 20000
seed: 0
n_envs: 1
device: auto
normalize:
  observations: true
  rewards: false
reward_scale: 1.0
hyperparameters:
  gamma: 0.9
  learning_rate: 0.0005
  ent_coef: 0.01
  max_grad_norm: 10.0
  net_arch:
  - 6
  - 6
  critic_speed: 10.0
evaluation:
  times: 4
  episodes: 20
  final_episodes: 2
  mode: auto
checkpoint_seconds: 1000000.0
