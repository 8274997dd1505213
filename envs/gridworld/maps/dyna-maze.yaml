# Sutton and Barto, example 8.1: the Dyna maze.
step_reward: 0
gamma: 0.95
map: |
  .......#G
  ..#....#.
  S.#....#.
  ..#......
  .....#...
  .........
