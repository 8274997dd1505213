# `rlsuite tune pomdp`: PPO on Tiger's beliefs, on a tenth of the shipped steps.
env: rlsuite/POMDP-v0
algo: ppo
steps: 100000
evaluation: {times: 5, episodes: 200, final_episodes: 1000}
study: {trials: 60, minutes: 15}
