# Gymnasium's slippery FrozenLake, 8x8.
slip: 0.6666666666666666
step_reward: 0
map: |
  SFFFFFFF
  FFFFFFFF
  FFFHFFFF
  FFFFFHFF
  FFFHFFFF
  FHHFFFHF
  FHFFHFHF
  FFFHFFFG
