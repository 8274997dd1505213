# Sutton, Precup and Singh (1999), with the goal in the east hallway. A move goes astray one time
# in three. The paper names no start; this one is the far corner.
slip: 0.3333333333333333
slip_to: any
step_reward: 0
gamma: 0.9
map: |
  #############
  #S....#.....#
  #.....#.....#
  #...........#
  #.....#.....#
  #.....#.....#
  ##.####.....#
  #.....###G###
  #.....#.....#
  #.....#.....#
  #...........#
  #.....#.....#
  #############
