import numpy as np
import optuna
import pytest
from gymnasium import spaces
from toy_envs import TINY_DIALOGUE

from rlsuite.agents.registry import algorithms, check_settings
from rlsuite.core.documents import read_mapping
from rlsuite.core.errors import InputError
from rlsuite.training.config import Config, merge
from rlsuite.training.unused_settings import unused_settings
from rlsuite.tuning.options import Options
from rlsuite.tuning.plan import Plan, new_record
from rlsuite.tuning.retest import Retest
from rlsuite.tuning.search import PICK, SEARCH, TEST, propose, stage_seeds
from rlsuite.tuning.space import Space, shipped_search
from rlsuite.tuning.storage import Store
from rlsuite.tuning.studies import shipped_studies
from rlsuite.tuning.study_log import StudyLog
from rlsuite.tuning.trial import Score

CARTPOLE = {"env": "CartPole-v1", "steps": 4096}

optuna.logging.set_verbosity(optuna.logging.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def study_log_for(settings, search, **options):
    record = new_record(settings, None, search, options := Options(**options), ())
    return StudyLog(Store(optuna.storages.InMemoryStorage(), "study", ""), record, options)


def sampled(study_log, count, value=lambda config: 0.0):
    configs = []
    while len(configs) < count and (params := propose(study_log)) is not None:
        configs.append(config := study_log.plan.config(params))
        study_log.finish(
            study_log.add(params, config).number, Score("complete", value(config), 1.0)
        )
    return configs


def test_keys_may_be_nested_dotted_or_short():
    current = {"hyperparameters": {"ent_coef": 0.0}}
    spellings = [
        {"hyperparameters": {"ent_coef": {"low": 0, "high": 1}}},
        {"hyperparameters.ent_coef": {"low": 0.0, "high": 1}},
        {"ent_coef": {"high": 1.0, "low": 0.0, "log": False}},
    ]
    for each in spellings:
        [dimension] = Space(each, current).dimensions.values()
        assert dimension.distribution == optuna.distributions.FloatDistribution(0, 1)


def test_every_kind_of_dimension_reaches_the_config_and_the_current_point_comes_back():
    search = {
        "learning_rate": {"low": 1e-4, "high": 1e-2, "log": True},
        "gamma": {"low": 0.9, "high": 0.9999, "complement": True},
        "n_steps": {"low": 16, "high": 64, "doubling": True},
        "n_epochs": {"low": 1, "high": 5},
        "policy_kwargs.net_arch": [[8], [16, 16]],
        "normalize.observations": [False, True],
    }
    study_log = study_log_for(CARTPOLE, search, sampler="random")
    assert study_log.plan.space.values(study_log.plan.space.current_params()) == {
        "hyperparameters.learning_rate": 1e-3,
        "hyperparameters.gamma": 0.98,
        "hyperparameters.n_steps": 32,
        "normalize.observations": False,
    }
    found = [each.hyperparameters for each in sampled(study_log, 60)]
    assert {each["learning_rate"]["end"] for each in found} == {0}
    assert 0.99 < np.median([each["gamma"] for each in found]) < 0.999
    assert {each["n_steps"] for each in found} == {32, 64}, "16 steps of 8 envs fill no batch"
    assert {each["n_epochs"] for each in found} == {1, 2, 3, 4, 5}
    assert {len(each["policy_kwargs"]["net_arch"]) for each in found} == {1, 2}


def test_an_algorithm_brings_its_own_shipped_settings_and_keys():
    search = {
        "algo": ["ppo", "dqn"],
        "double_q": {"choices": [False, True], "when": {"algo": "dqn"}},
    }
    found = sampled(study_log_for(CARTPOLE, search), 10)
    keys = {(c.algo, c.n_envs, c.hyperparameters.get("double_q")) for c in found}
    assert len(found) == 3, "no point is tried twice"
    assert keys == {("ppo", 8, None), ("dqn", 1, False), ("dqn", 1, True)}


def test_the_dialogue_agents_own_rules_are_kept():
    shares = {key: {"low": 0.1, "high": 0.7} for key in ("supervised_share", "backward_share")}
    for config in sampled(study_log_for(TINY_DIALOGUE, shares), 20):
        assert sum(config.hyperparameters[key] for key in shares) < 1


@pytest.mark.parametrize(
    ("sampler", "trials", "of", "near"), [("tpe", 18, np.median, 1), ("gp", 13, min, 0.02)]
)
def test_a_guided_sampler_closes_in(sampler, trials, of, near):
    study_log = study_log_for(CARTPOLE, {"vf_coef": {"low": 0, "high": 10}}, sampler=sampler)
    found = sampled(
        study_log, trials, lambda config: -((config.hyperparameters["vf_coef"] - 7) ** 2)
    )
    assert of([abs(each.hyperparameters["vf_coef"] - 7) for each in found[10:]]) < near


@pytest.mark.parametrize("algo", algorithms())
def test_each_algorithm_has_a_space_of_valid_settings(algo):
    space = Space(shipped_search(algo), {})
    for params in space.corners():
        settings = space.settings(params)["hyperparameters"]
        filled = check_settings(algo, settings, spaces.Box(0, 1))
        assert filled.keys() >= settings.keys()
        config = Config(env="Pendulum-v1", algo=algo).model_copy(update={"hyperparameters": filled})
        assert not list(unused_settings(config, spaces.Box(0, 1)))


@pytest.mark.parametrize("name", shipped_studies())
def test_each_shipped_study_can_propose_a_trial(name, monkeypatch):
    monkeypatch.setattr("rlsuite.agents.bidding.baselines.TUNING_AUCTIONS", 500)
    monkeypatch.setattr("rlsuite.envs.bidding.belief._FIT_AUCTIONS", 1000)
    document = read_mapping(shipped_studies()[name])
    settings = merge(document, TINY_DIALOGUE if name == "dialogue" else {})
    assert (
        len(sampled(study_log_for(settings, document.get("search"), **document["study"]), 2)) == 2
    )


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"learning_rat": [1, 2]}, "unknown key 'learning_rat'. Did you mean 'learning_rate'"),
        ({"gamma": {"low": 2, "high": 3}}, "gamma: input should be less than or equal to 1"),
        ({"batch_size": [1024, 2048]}, "a batch is larger than a rollout"),
        ({"ent_coef": {"low": 0, "high": 1, "log": True}}, "ent_coef: on a log scale"),
        ({"ent_coef": {"low": 1, "high": 0}}, "less than its `high`"),
        ({"n_steps": {"low": 3, "high": 8, "doubling": True}}, "powers of two"),
        ({"ent_coef": 0.1}, "expected a list of choices"),
        ({"seed": [1, 2]}, "trials must share this"),
        ({"n_epochs": {"choices": [1], "when": {"alg": "ppo"}}}, "Did you mean"),
    ],
)
def test_a_bad_space_is_explained(search, message):
    with pytest.raises(InputError, match=message):
        propose(study_log_for(CARTPOLE, search))


ALPHA = {"low": 0.2, "high": 0.9}


@pytest.mark.parametrize(
    ("settings", "search"),
    [
        ({"algo": "dqn"}, {"priority_alpha": ALPHA}),
        ({"algo": "dqn"}, {"priority_alpha": ALPHA, "prioritized_replay": [True, False]}),
        ({"algo": "q-learning", "env": "FrozenLake-v1"}, {"normalize.observations": [False, True]}),
    ],
)
def test_a_key_with_no_effect_in_part_of_the_space_is_refused(settings, search):
    with pytest.raises(InputError, match=r"search: .*(priority_alpha|normalize).*use `when`"):
        study_log_for(CARTPOLE | settings, search)


def test_when_confines_a_key_to_where_it_has_an_effect():
    alpha = ALPHA | {"when": {"prioritized_replay": True}}
    search = {"priority_alpha": alpha, "prioritized_replay": [True, False]}
    found = sampled(study_log_for(CARTPOLE | {"algo": "dqn"}, search), 8)
    assert {each.hyperparameters["prioritized_replay"] for each in found} == {False, True}


def test_a_study_that_began_with_unused_settings_goes_on():
    settings = CARTPOLE | {"algo": "dqn", "hyperparameters": {"priority_beta": 0.9}}
    search, store = {"priority_alpha": ALPHA}, Store(optuna.storages.InMemoryStorage(), "old", "")
    with pytest.raises(InputError, match="priority_beta has an effect only"):
        new_record(settings, None, search, Options(), ())
    asked = new_record(settings, None, search, Options(), (), has_begun=lambda _: True)
    StudyLog(store, {key: asked[key] for key in asked if key != "avoids_unused"}, Options())
    assert len(sampled(StudyLog(store, asked, Options()), 3)) == 3


def test_no_stage_shares_a_seed_and_a_grown_study_gets_new_ones():
    study_log = study_log_for(CARTPOLE, None)
    stages = [(SEARCH, 0), (PICK, 10), (TEST, 10), (PICK, 20), (TEST, 20)]
    seeds = [
        seed for stage, trials in stages for seed in stage_seeds(study_log, stage, 100, trials)
    ]
    assert len({*seeds, study_log.plan.base.seed}) == 501
    assert Plan(study_log.plan.record).base == study_log.plan.base


@pytest.mark.parametrize(
    ("winner", "helped", "words"),
    [
        ([2, 3.1, 3.9], True, "helped: the gain is 1 "),
        ([3, 1, 5], False, "not help clearly"),
        ([0, 1.1, 1.9], False, "worse by 1"),
        ([9, 9, -np.inf], False, "diverged"),
    ],
)
def test_the_verdict_follows_the_paired_interval(winner, helped, words):
    trial = optuna.trial.create_trial(value=0)
    trial.number = 4
    tests = {
        n: [Score("complete", v, 1) for v in own] for n, own in {0: [1, 2, 3], 4: winner}.items()
    }
    found = Retest(trial, {}, tests).verdict()
    assert found[0] == helped
    assert words in found[1]
