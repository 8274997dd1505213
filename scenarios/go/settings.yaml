every algorithm:
  env_kwargs: {colour: random}
  evaluation: {times: 8, episodes: 20, final_episodes: 40}

# By the smallest board that the settings are for. Those for a larger board go on top.
algorithms:
  alphazero:
    5:
      steps: 600000
      n_envs: 256
    6:
      steps: 3000000
      evaluation: {times: 10}
      hyperparameters: {blocks: 6, buffer_size: 150000, learning_rate: {start: 2e-3, end: 5e-5}}
    10:
      n_envs: 64
      evaluation: {times: 5, episodes: 2, final_episodes: 10}
  maskable-ppo: &maskable
    5: &ppo
      steps: 6500000
      n_envs: 256
      hyperparameters: &ppo_settings
        n_steps: 32
        batch_size: 1024
        n_epochs: 3
        gamma: 1.0
        ent_coef: 0.01
        learning_rate: {start: 2e-3, end: 0}
        policy_kwargs: {net_arch: [128, 128], activation_fn: ReLU}
  sb3-maskable-ppo: *maskable
  ppo:
    5:
      <<: *ppo
      hyperparameters: {<<: *ppo_settings, use_masks: true}
