# Sutton and Barto, exercise 6.9: the windy gridworld with king's moves.
step_reward: -1
gamma: 1
moves: 8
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
