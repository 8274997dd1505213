# `rlsuite tune dialogue`: the tiny model, on a third of its shipped steps. For a pretrained model,
# add `threads: all` to `study`: each worker holds a copy of it.
env: rlsuite/Dialogue-v0
steps: 30000
hyperparameters: {model: tiny}
evaluation: {times: 10, episodes: 32}
study: {trials: 16, finalists: 2, retest_seeds: 3}
