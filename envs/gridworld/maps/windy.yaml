# Sutton and Barto, example 6.5: the windy gridworld.
step_reward: -1
gamma: 1
legend:
  G: {reward: 0, wind: up, wind_strength: 2}
  1: {wind: up}
  2: {wind: up, wind_strength: 2}
map: |
  ...111221.
  ...111221.
  ...111221.
  S..1112G1.
  ...111221.
  ...111221.
  ...111221.
