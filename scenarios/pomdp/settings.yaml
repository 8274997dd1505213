# scenario.py adds the model's discount, and scales the rewards so that the largest is 1.
every model:
  steps: 500000
  n_envs: 16
  env_kwargs: {observation: belief}
  train_env_kwargs: {expected_rewards: true}
  evaluation: {times: 10, episodes: 500, final_episodes: 4000}

algorithms:
  ppo: &ppo
    steps: 1000000
    n_envs: 128
    hyperparameters: &ppo_settings
      n_steps: 32
      batch_size: 1024
      n_epochs: 4
      gae_lambda: 0.8
      ent_coef: 0.03
      learning_rate: {start: 3e-3, end: 0}
  sb3-ppo: *ppo
  recurrent-ppo: &recurrent
    steps: 300000
    n_envs: 128
    env_kwargs: {observation: with-action}
    evaluation: {times: 5, episodes: 200, final_episodes: 1000}
    hyperparameters:
      <<: *ppo_settings
      n_steps: 20
      batch_size: 640
      # With less, it settles on a safe action before its memory is of any use.
      ent_coef: 0.1
      policy_kwargs: {lstm_hidden_size: 16, net_arch: [32]}
  sb3-recurrent-ppo: *recurrent
  sarsa: &table
    n_envs: 1
    steps: 100000
    env_kwargs: {observation: last}
  expected-sarsa: *table
  q-learning: *table
  double-q-learning: *table
  dyna-q: *table
  model-based: *table
  td-prediction: *table
  mc-prediction: *table
