"""Gymnasium environments. Importing this package registers them, and loads nothing heavy."""

import gymnasium as gym

gym.register(
    "rlsuite/Gridworld-v0",
    entry_point="rlsuite.envs.gridworld.env:GridworldEnv",
    vector_entry_point="rlsuite.envs.gridworld.vector:GridworldVectorEnv",
    max_episode_steps=1000,
)
gym.register(
    "rlsuite/Bidding-v0",
    entry_point="rlsuite.envs.bidding.env:BiddingEnv",
    vector_entry_point="rlsuite.envs.bidding.vector:BiddingVectorEnv",
)
gym.register(
    "rlsuite/Dialogue-v0",
    entry_point="rlsuite.envs.dialogue.env:DialogueEnv",
    vector_entry_point="rlsuite.envs.dialogue.vector:DialogueVectorEnv",
)
gym.register(
    "rlsuite/POMDP-v0",
    entry_point="rlsuite.envs.pomdp.env:PomdpEnv",
    vector_entry_point="rlsuite.envs.pomdp.vector:PomdpVectorEnv",
    max_episode_steps=100,
)
gym.register(
    "rlsuite/Go-v0",
    entry_point="rlsuite.envs.go.env:GoEnv",
    vector_entry_point="rlsuite.envs.go.vector:GoVectorEnv",
)
