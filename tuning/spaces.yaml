# What is searched when a config has no `search` section.
ppo: &ppo
  <<: &policy_gradient
    learning_rate: {low: 3e-5, high: 1e-2, log: true}
    gamma: &gamma {low: 0.8, high: 0.9995, complement: true}
    gae_lambda: {low: 0.2, high: 0.99, complement: true}
  n_steps: {low: 8, high: 2048, doubling: true}
  batch_size: {low: 32, high: 2048, doubling: true}
  n_epochs: {low: 2, high: 20, log: true}
  ent_coef: &entropy {low: 1e-5, high: 0.05, log: true}
  clip_range: {low: 0.1, high: 0.4}
sb3-ppo: *ppo
maskable-ppo: *ppo
sb3-maskable-ppo: *ppo
recurrent-ppo: *ppo
sb3-recurrent-ppo: *ppo
a2c: &a2c
  <<: *policy_gradient
  n_steps: {low: 2, high: 128, log: true}
  ent_coef: *entropy
  max_grad_norm: {low: 0.3, high: 5.0, log: true}
  normalize_advantage: [false, true]
sb3-a2c: *a2c
trpo:
  <<: *policy_gradient
  n_steps: {low: 16, high: 2048, doubling: true}
  batch_size: {low: 32, high: 2048, doubling: true}
  target_kl: {low: 1e-3, high: 0.1, log: true}
  n_critic_updates: {low: 2, high: 30, log: true}

dqn: &dqn
  <<: &replay
    learning_rate: {low: 3e-5, high: 1e-2, log: true}
    gamma: *gamma
    batch_size: {low: 32, high: 512, doubling: true}
  train_freq: {low: 1, high: 16, doubling: true}
  target_update_interval: {low: 10, high: 20000, log: true}
  exploration_fraction: {low: 0.02, high: 0.6, log: true}
  exploration_final_eps: {low: 0.01, high: 0.5, log: true}
sb3-dqn: *dqn
qrdqn: *dqn
sb3-qrdqn: *dqn
ladder: *dqn

ddpg: &deterministic
  <<: *replay
  tau: &tau {low: 1e-3, high: 0.1, log: true}
  action_noise.sigma: {low: 0.02, high: 0.6, log: true}
td3: *deterministic
sb3-ddpg: *deterministic
sb3-td3: *deterministic
sac: &soft
  <<: *replay
  tau: *tau
sb3-sac: *soft
tqc: *soft
sb3-tqc: *soft
crossq: *replay

ars:
  learning_rate: {low: 1e-3, high: 0.3, log: true}
  delta_std: {low: 0.01, high: 0.5, log: true}
  n_delta: {low: 4, high: 64, doubling: true}

dialogue:
  supervised_learning_rate: {low: 2e-4, high: 5e-3, log: true}
  learning_rate: {low: 3e-5, high: 1e-3, log: true}
  temperature: {low: 0.3, high: 1.0}
  gamma: {low: 0.0, high: 0.9}

td-prediction: &prediction
  learning_rate: {low: 1e-4, high: 1.0, log: true}
mc-prediction: *prediction
q-learning: &table
  learning_rate: {low: 0.01, high: 1.0, log: true}
  epsilon: &epsilon {low: 0.02, high: 1.0, log: true}
double-q-learning: *table
sarsa: *table
expected-sarsa: *table
dyna-q:
  <<: *table
  planning_steps: {low: 1, high: 100, log: true}
model-based:
  epsilon: *epsilon
  plans: {low: 5, high: 200, log: true}

reinforce: &classical
  learning_rate: {low: 3e-5, high: 3e-2, log: true}
  gamma: *gamma
  ent_coef: *entropy
actor-critic:
  <<: *classical
  critic_speed: {low: 1.0, high: 50.0, log: true}
a3c:
  <<: *classical
  n_steps: {low: 4, high: 128, log: true}

alphazero:
  learning_rate: {low: 3e-4, high: 1e-2, log: true}
  simulations: {low: 8, high: 64, doubling: true}
  reuse: {low: 1.0, high: 8.0, log: true}
  td_lambda: {low: 0.5, high: 1.0}
  random_moves: {low: 0.3, high: 4.0, log: true}
