"""A rule that a user's yardstick sets the learner against."""

import numpy as np
import pytest
from own_envs import Plain

from rlsuite.core.errors import InputError
from rlsuite.training.scenario import Scenario
from rlsuite.training.yardstick import Presenter, Yardstick


class Tolls(Plain):
    """The action that pays most is forbidden."""

    def pay(self, action):
        return float(action)

    def action_masks(self):
        return np.array([True, True, False])


class AlwaysTheSame(Yardstick):
    action = 0

    def references(self, learner, score):
        played = self.play_test(lambda env, *_: np.full(env.num_envs, self.action), 2)
        return Presenter({"rule_return": float(played.returns.mean())})


class Ruled(Scenario):
    yardstick = AlwaysTheSame


def test_a_rule_keeps_to_the_masks_where_the_learner_does(train_on, monkeypatch):
    monkeypatch.setattr(AlwaysTheSame, "action", 1)
    assert train_on(Tolls, {"scenario": Ruled}).result["rule_return"] == 8
    monkeypatch.setattr(AlwaysTheSame, "action", 2)
    with pytest.raises(InputError, match="rule chose an action that the env's masks forbid"):
        train_on(Tolls, {"scenario": Ruled})
    free = {"scenario": Ruled, "hyperparameters": {"use_masks": False}}
    assert train_on(Tolls, free).result["rule_return"] == 16
