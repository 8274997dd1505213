import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from forked_workers import warm

from rlsuite.scenarios.backprop import experiments


@pytest.mark.parametrize("rate", experiments.RATES)
def test_descent_on_one_parameter_follows_the_closed_form(rate):
    expected = experiments.TARGET * (1 - (1 - rate) ** np.arange(13))
    np.testing.assert_allclose(experiments.one_parameter(rate), expected, atol=1e-4)


def test_the_lesson_is_computed_and_its_claims_hold(tmp_path):
    command = [warm("python"), "-m", "rlsuite.apps.backprop", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert 0 < result["delta_difference"] < 1e-5
    assert 0 < result["table_difference"] < 1e-4
    assert result["errors"]["Regression"] < 0.01
    assert max(result["errors"].values()) < 0.3, "a tenth of the values' own spread"
    assert Path(result["report"]).read_text().count("<svg") == 4
