"""Real Dask and PostgreSQL servers, on loopback."""

import json
import os
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack

import optuna
import psutil
import pytest
import sqlalchemy
from forked_workers import forks_in, warm
from tuned_env import SHORT_RETEST, STUDY

from rlsuite.core.errors import InputError
from rlsuite.training.config import merge
from rlsuite.tuning.studies import tune

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers run in folders of their own, and cannot import the tests' modules."""
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("cluster")
    shared = [*LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
    worker = ["worker", *shared, "--nthreads", "1", "--no-nanny", "--local-directory", folder]
    with ExitStack() as stack:
        processes = []
        for arguments in (["scheduler", *shared, "--port", "0"], worker, worker):
            home = tmp_path_factory.mktemp(arguments[0])
            command = [warm("dask"), *arguments]
            process = subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL)
            processes.append((stack.enter_context(process), home))
            stack.callback(process.kill)
        with distributed.Client(scheduler_file=folder / "scheduler.json", timeout=300) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, processes[1:]


@pytest.fixture
def postgres():
    if not (address := os.environ.get("RLSUITE_TEST_POSTGRES")):
        pytest.skip("RLSUITE_TEST_POSTGRES names no database; .ci/run starts one")
    return address


def test_a_cluster_gets_the_map_and_gives_the_same_values(
    cluster, tmp_path, warm_workers, no_study_report
):
    (file := tmp_path / "map.txt").write_text("S...\n.#.G")
    settings = {
        "env": "rlsuite/Gridworld-v0",
        "env_kwargs": {"layout": file, "slip": 0.2},
        "steps": 4096,
        "evaluation": {"times": 2, "final_episodes": 10},
        "search": {"learning_rate": [3e-3, 1e-4, 1e-2]},
        "study": {"finalists": 1, "retest_seeds": 2},
    }
    here = tune(settings=settings, out=tmp_path / "here", workers=1).result

    def hide_the_map(done, *_):
        if done:
            file.write_text("not the map")

    there = tune(
        settings=settings, out=tmp_path / "there", scheduler=cluster[0], progress=hide_the_map
    )
    for key in ("trials", "best_settings", "retest_return", "gain"):
        assert there.result[key] == here[key]
    file.write_text("S..G")
    with pytest.raises(InputError, match=r"inputs\.layout has changed"):
        tune(settings=settings, out=tmp_path / "there")


def test_postgres_keeps_a_study_and_its_password_stays_out_of_everything(
    postgres, tmp_path, capfd, warm_workers
):
    name, settings = f"study-{uuid.uuid4().hex}", STUDY | SHORT_RETEST

    def rival(done, *_):
        if done == 1:
            with pytest.raises(InputError, match="Another process"):
                tune(settings=STUDY, out=tmp_path / "elsewhere" / name, storage=postgres, workers=1)

    first = tune(settings=settings, out=tmp_path / name, trials=3, storage=postgres, progress=rival)
    second = tune(settings=settings, out=tmp_path / "elsewhere" / name, trials=5, storage=postgres)
    assert (first.result["trials"], second.result["trials"]) == (3, 5)
    url = sqlalchemy.make_url(postgres).set(drivername="postgresql+psycopg")
    study = optuna.load_study(study_name=name, storage=url.render_as_string(hide_password=False))
    assert len(study.trials) == 5
    texts = [each.read_text() for each in tmp_path.rglob("*") if each.is_file()]
    texts += [*capfd.readouterr(), repr([first, second, study.user_attrs, study.trials])]
    assert not [each for each in texts if url.password in each]
    wrong = url.set(password="not-the-password").render_as_string(hide_password=False)
    with pytest.raises(InputError, match="authentication failed") as caught:
        tune(settings=STUDY, out=tmp_path / "wrong", storage=wrong, workers=1)
    assert "not-the-password" not in str(caught.value)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:sesame@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{port}/db?password=sesame",
        "postgresql://me:open@sesame@127.0.0.1:{port}/db",
        "postgresql://me:sesame/db",
        "me:sesame@127.0.0.1",
    ],
)
def test_a_bad_address_does_not_show_its_password(address, tmp_path, warm_workers):
    with socket.socket() as deaf:  # it holds a port, and refuses whoever connects
        deaf.bind(("127.0.0.1", 0))
        address = address.format(port=deaf.getsockname()[1])
        with pytest.raises(InputError) as caught:
            tune(settings=STUDY, out=tmp_path, storage=address, workers=1)
    assert "sesame" not in str(caught.value)
    assert caught.value.__suppress_context__ or not caught.value.__context__
    assert not [each for each in tmp_path.iterdir() if each.stat().st_size]


def test_a_cluster_prunes_and_outlives_a_killed_worker(cluster, tmp_path, no_study_report):
    address, ((victim, home), _) = cluster
    doomed = []

    def kill(done, *_):
        if done == 6 and victim.poll() is None:
            time.sleep(0.05)
            doomed.extend(forks_in(home))
            victim.kill()

    storage = os.environ.get("RLSUITE_TEST_POSTGRES")
    out = tmp_path / uuid.uuid4().hex
    settings = merge(STUDY, SHORT_RETEST, {"env_kwargs": {"pause": 0.002}})
    result = tune(
        settings=settings, out=out, trials=16, scheduler=address, storage=storage, progress=kill
    ).result
    assert (result["trials"], result["helped"], victim.poll()) == (16, True, -9)
    assert result["pruned"] > 0
    assert len(doomed) > 1, "Dask's worker, and the process that it trained in"
    assert not psutil.wait_procs(doomed, timeout=3)[1]
    assert json.loads((out / "result.json").read_text())["gain"] == result["gain"]
