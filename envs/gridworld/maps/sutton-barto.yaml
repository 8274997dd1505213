# Sutton and Barto, Reinforcement Learning: An Introduction, example 3.5. It never ends.
# The book names no start; this one is the centre of the left edge.
step_reward: 0
bump_reward: -1
gamma: 0.9
legend:
  A: {jump: a, reward: 10}
  B: {jump: b, reward: 5}
  a: {}
  b: {}
map: |
  .A.B.
  .....
  S..b.
  .....
  .a...
