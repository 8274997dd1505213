# Russell and Norvig, Artificial Intelligence: A Modern Approach, the 4×3 world.
slip: 0.2
step_reward: -0.04
gamma: 1
legend:
  H: {reward: -1}
map: |
  ...G
  .#.H
  S...
