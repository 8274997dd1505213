every map:
  steps: 200000
  n_envs: 64
  train_env_kwargs: {exploring_starts: true, max_episode_steps: 50}
  evaluation: {times: 20, episodes: 100, final_episodes: 1000}
algorithms:
  ppo:
    steps: 1000000
    hyperparameters: {n_steps: 32, batch_size: 512, n_epochs: 4, ent_coef: 0.02, learning_rate: {start: 3e-3, end: 0}}
  dqn:
    steps: 500000
    hyperparameters: {batch_size: 512, train_freq: 1, target_update_interval: 1280, learning_starts: 5000, learning_rate: {start: 2e-3, end: 0}, exploration_final_eps: 0.5, loss: mse}
observations:
  coordinates:
    normalize: {observations: true}
