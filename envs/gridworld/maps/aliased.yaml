# David Silver's lectures on reinforcement learning, lecture 7. The two floor cells beside the
# centre look alike, so the best policy without memory tosses a coin there. The lecture gives no
# numbers; these rewards are ours.
observation: walls
legend:
  H: {reward: -1}
map: |
  S...S
  H#G#H
