# Sutton and Barto, example 6.6: cliff walking. With the step, a fall costs 100.
step_reward: -1
gamma: 1
legend:
  G: {reward: 0}
  C: {kind: cliff, reward: -99}
map: |
  ............
  ............
  ............
  SCCCCCCCCCCG
