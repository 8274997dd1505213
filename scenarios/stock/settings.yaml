# Settings by env and algorithm, from the values that RL Baselines3 Zoo publishes unless noted.
CartPole-v1:
  ppo: &cartpole_ppo
    steps: 100000
    n_envs: 8
    evaluation: {times: 8, episodes: 5}
    hyperparameters:
      n_steps: 32
      batch_size: 256
      n_epochs: 20
      gamma: 0.98
      gae_lambda: 0.8
      learning_rate: {start: 1e-3, end: 0}
      clip_range: {start: 0.2, end: 0}
  sb3-ppo: *cartpole_ppo
  a2c: &cartpole_a2c
    steps: 500000
    n_envs: 8
  sb3-a2c: *cartpole_a2c
  # The classical methods' settings are ours.
  reinforce:
    steps: 1000000
    n_envs: 8
    reward_scale: 0.05
  actor-critic:
    steps: 300000
    n_envs: 16
    reward_scale: 0.1
  a3c:
    steps: 500000
    reward_scale: 0.05
  dqn: &cartpole_dqn
    steps: 50000
    hyperparameters:
      learning_rate: 2.3e-3
      batch_size: 64
      buffer_size: 100000
      learning_starts: 1000
      target_update_interval: 10
      train_freq: 256
      gradient_steps: 128
      exploration_fraction: 0.16
      exploration_final_eps: 0.04
      policy_kwargs: {net_arch: [256, 256]}
  sb3-dqn: *cartpole_dqn
Acrobot-v1:
  ppo: &acrobot_ppo
    steps: 1000000
    n_envs: 16
    normalize: {observations: true, rewards: true}
    hyperparameters: {n_steps: 256, n_epochs: 4, gae_lambda: 0.94}
  sb3-ppo: *acrobot_ppo
Pendulum-v1:
  # The winner of `rlsuite tune stock`.
  ppo: &pendulum_ppo
    steps: 100000
    hyperparameters:
      learning_rate: 3.9e-4
      gamma: 0.93
      gae_lambda: 0.82
      batch_size: 32
      n_epochs: 16
      clip_range: 0.35
  sb3-ppo: *pendulum_ppo
  ddpg: &deterministic
    steps: 20000
    hyperparameters:
      gamma: 0.98
      buffer_size: 200000
      learning_starts: 10000
      action_noise: {sigma: 0.1}
  td3: *deterministic
  sb3-ddpg: *deterministic
  sb3-td3: *deterministic
