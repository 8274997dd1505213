from functools import partial

from gymnasium.spaces import Box
from own_envs import Plain, play

from rlsuite.scenarios import runs


def test_gymnasiums_clip_action_trains_and_is_held_by_the_policy(train_on):
    make = partial(Plain, None, Box(2, 3, (2,)))
    assert train_on(make, {"wrappers": ["ClipAction"]}).result["mean_return"] == 8
    policy = runs.load_policy(train_on.run)
    assert play(lambda seen, _: policy(seen), make(), 0) == 8
