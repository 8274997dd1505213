# The agent's own defaults, in agents/dialogue/settings.py, are those for the default model.
every model:
  steps: 5600
  env_kwargs: {partner: self}
  evaluation: {times: 4, episodes: 20, final_episodes: 64}

tiny:
  steps: 90000
  evaluation: {times: 16, episodes: 64}
  hyperparameters:
    layers: all
    supervised_share: 0.6
    backward_share: 0.17
    information_share: 0.02
    supervised_learning_rate: 3e-3
    supervised_batch: 64
    learning_rate: 3e-4
    conversations: 24
