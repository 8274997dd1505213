# Gymnasium's slippery FrozenLake, 4x4.
slip: 0.6666666666666666
step_reward: 0
map: |
  SFFF
  FHFH
  FFFH
  HFFG
