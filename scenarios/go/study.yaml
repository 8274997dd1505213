# `rlsuite tune go`: AlphaZero on 5×5, on a sixth of the shipped steps.
env: rlsuite/Go-v0
algo: alphazero
steps: 100000
evaluation: {times: 2, episodes: 40, final_episodes: 100}
study: {trials: 20, minutes: 30}
