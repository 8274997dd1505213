# Layers, each over the last: `every map`, the algorithm's entry, the observation's entry.
# `steps` is for a map of up to 100 open cells. scenario.py scales it, and the rewards, to the map.
every map:
  steps: 200000
  n_envs: 16
  # Short episodes from everywhere reach the goal by chance, and teach every cell.
  train_env_kwargs: {exploring_starts: true, max_episode_steps: 50}
  evaluation: {times: 40, episodes: 100, final_episodes: 1000}

algorithms:
  ppo: &ppo
    steps: 2000000
    n_envs: 128
    hyperparameters: &ppo_settings
      n_steps: 32
      batch_size: 1024
      n_epochs: 4
      gae_lambda: 0.7
      # Normalised advantages blow up the small gain of an early hole, and the policy settles on it.
      normalize_advantage: false
      ent_coef: 0.0075
      learning_rate: {start: 3e-3, end: 0}
  sb3-ppo: *ppo
  maskable-ppo: *ppo
  sb3-maskable-ppo: *ppo
  recurrent-ppo: &recurrent
    steps: 100000
    n_envs: 32
    hyperparameters:
      <<: *ppo_settings
      batch_size: 256
      policy_kwargs: {lstm_hidden_size: 32}
  sb3-recurrent-ppo: *recurrent
  a2c: &a2c
    steps: 2000000
    n_envs: 128
    hyperparameters:
      gae_lambda: 0.7
      ent_coef: 0.0075
      use_rms_prop: false
      learning_rate: {start: 5e-3, end: 0}
  sb3-a2c: *a2c
  trpo:
    steps: 1000000
    n_envs: 128
    hyperparameters: {n_steps: 32, batch_size: 1024, gae_lambda: 0.7, n_critic_updates: 4}
  dqn:
    steps: 2000000
    n_envs: 64
    hyperparameters:
      <<: &dqn_settings
        batch_size: 512
        buffer_size: 500000
        learning_starts: 5000
        train_freq: 1
        target_update_interval: 1280
        exploration_final_eps: 0.5
        learning_rate: {start: 2e-3, end: 0}
        policy_kwargs: {activation_fn: Tanh}
      double_q: true
      loss: mse
  sb3-dqn:
    steps: 1000000
    n_envs: 64
    hyperparameters: *dqn_settings
  qrdqn: &quantiles
    steps: 500000
    n_envs: 64
    hyperparameters:
      <<: *dqn_settings
      policy_kwargs: {activation_fn: Tanh, n_quantiles: 8}
  sb3-qrdqn: *quantiles
  ars:
    n_envs: 1
    hyperparameters: {policy: LinearPolicy, n_eval_episodes: 4}
  q-learning: &table
    steps: 5000000
    n_envs: 1
    # Only a policy that keeps exploring corrects the values off its route.
    hyperparameters: {epsilon: 0.5}
  double-q-learning: *table
  dyna-q: &planning
    <<: *table
    steps: 1000000
  model-based: *planning
  sarsa: &on_policy_table
    steps: 5000000
    n_envs: 1
  expected-sarsa: *on_policy_table
  td-prediction: *on_policy_table
  mc-prediction:
    <<: *on_policy_table
    train_env_kwargs: {max_episode_steps: 10000}
    hyperparameters: {patience: 30}
  reinforce:
    steps: 2000000
    n_envs: 64
    hyperparameters: {ent_coef: 0.0075, learning_rate: {start: 5e-3, end: 0}}
  actor-critic:
    steps: 1000000
    n_envs: 64
    hyperparameters: {ent_coef: 0.0075}
  a3c:
    steps: 2000000
    hyperparameters: {ent_coef: 0.0075, n_steps: 8, learning_rate: {start: 3e-3, end: 0}}

# In place of `algorithms` for images, where a step costs a thousand times as much.
algorithms on images:
  ppo: &ppo_on_images
    steps: 50000
    hyperparameters:
      <<: *ppo_settings
      batch_size: 128
      learning_rate: {start: 5e-4, end: 0}
  sb3-ppo: *ppo_on_images
  maskable-ppo: *ppo_on_images
  sb3-maskable-ppo: *ppo_on_images
  recurrent-ppo: *ppo_on_images
  sb3-recurrent-ppo: *ppo_on_images
  dqn: &dqn_on_images
    steps: 50000
    hyperparameters:
      <<: *dqn_settings
      batch_size: 64
      buffer_size: 10000
      learning_starts: 1000
      target_update_interval: 320
      learning_rate: {start: 5e-4, end: 0}
      policy_kwargs: {}
  sb3-dqn: *dqn_on_images
  qrdqn: *dqn_on_images
  sb3-qrdqn: *dqn_on_images

observations:
  coordinates:
    normalize: {observations: true}
  # Where cells look alike, the best policy depends on where episodes begin.
  window: &partial
    train_env_kwargs: {exploring_starts: false, max_episode_steps: 200}
  walls: *partial
