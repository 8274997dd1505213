# Layers, each over the last: `every source`, the algorithm's entry, then the same two for markets or
# for logs. scenario.py scales the actions and the rewards to the campaign.
every source:
  steps: 1000000
  n_envs: 64
  env_kwargs: {action: multiplier}
  train_env_kwargs: {stagger: true}
  evaluation: {times: 20, episodes: 256, final_episodes: 1000}

algorithms:
  ppo: &ppo
    steps: 15000000
    n_envs: 256
    hyperparameters: &ppo_settings
      n_steps: 64
      batch_size: 2048
      n_epochs: 3
      # Shaping prices the budget, so a short horizon is enough. A long one adds the critic's errors.
      gamma: 0.96
      ent_coef: 0.005
      gae_lambda: 0.3
      learning_rate: {start: 1e-3, end: 0}
      policy_kwargs: {log_std_init: -1.5}
  sb3-ppo: *ppo
  recurrent-ppo: &recurrent
    steps: 3000000
    n_envs: 256
    hyperparameters:
      <<: *ppo_settings
      policy_kwargs: {log_std_init: -1.5, lstm_hidden_size: 32}
  sb3-recurrent-ppo: *recurrent
  maskable-ppo: &levels
    env_kwargs: {action: levels}
  sb3-maskable-ppo: *levels
  sb3-dqn: *levels
  qrdqn: *levels
  sb3-qrdqn: *levels
  dqn:
    steps: 8000000
    n_envs: 128
    env_kwargs: {action: levels, levels: 16}
    hyperparameters: &dqn_settings
      gamma: 0.9
      batch_size: 512
      buffer_size: 500000
      learning_starts: 20000
      train_freq: 4
      gradient_steps: 4
      target_update_interval: 20000
      exploration_fraction: 0.2
      exploration_final_eps: 0.1
      learning_rate: {start: 1e-3, end: 0}
      double_q: true
      dueling: true
      use_masks: true
      loss: mse
  ladder:
    steps: 3000000
    n_envs: 128
    env_kwargs: {action: levels, levels: 16, observation: characters}
    evaluation: {times: 10, episodes: 128}
    hyperparameters:
      <<: *dqn_settings
      policy_kwargs: {net_arch: [64]}
  ddpg: &deterministic
    steps: 3000000
    hyperparameters:
      <<: &critics
        gamma: 0.9
        batch_size: 256
        learning_starts: 20000
        learning_rate: {start: 1e-3, end: 0}
        policy_kwargs: {net_arch: [64, 64]}
      action_noise: {sigma: 0.2}
  td3: *deterministic
  sb3-ddpg: *deterministic
  sb3-td3: *deterministic
  sac: &soft
    steps: 1000000
    hyperparameters: {<<: *critics, ent_coef: auto_0.01, target_entropy: -1.5}
  sb3-sac: *soft
  tqc: *soft
  sb3-tqc: *soft

markets:
  every algorithm: {}
  ppo:
    env_kwargs: {observation: belief}
    evaluation: {episodes: 1024}
    hyperparameters: {gamma: 0.98, ent_coef: 0.01}

logs:
  every algorithm:
    evaluation: {episodes: 1024}
    env_kwargs: {part: test}
    train_env_kwargs: {part: train}
  ppo:
    steps: 5000000
    # Cheap traffic is hidden, and empties the budget, so a far-sighted critic learns to overspend.
    hyperparameters: {gamma: 0.5}
