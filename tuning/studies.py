"""Run a study from Python. `rlsuite tune` calls this."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean

import optuna

from rlsuite import scenarios
from rlsuite.core.documents import read_mapping, validate
from rlsuite.core.errors import InputError
from rlsuite.scenarios.runs import Location
from rlsuite.training import signals
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.imports import allowed_by
from rlsuite.training.report.results import (
    Outcome,
    Result,
    interval,
    not_held_out,
    number,
    with_interval,
)
from rlsuite.training.report.sharing import relative_to, without_folders
from rlsuite.training.store.run_folder import safe_name
from rlsuite.training.store.storage import to_json, write_text, write_yaml
from rlsuite.training.trainer import Progress
from rlsuite.training.workers.pool import LocalPool, Pool, cores
from rlsuite.tuning.options import Options
from rlsuite.tuning.plan import Plan, input_files, new_record
from rlsuite.tuning.retest import Retest, retest, values
from rlsuite.tuning.search import Search, ranked
from rlsuite.tuning.storage import Store, open_store
from rlsuite.tuning.study_log import CHANGED_CODE, StudyLog, score_of

_OUTCOMES = ("complete", "pruned", "diverged")


def shipped_studies() -> dict[str, Path]:
    files = Path(scenarios.__file__).parent.glob("*/study.yaml")
    return {file.parent.name: file for file in sorted(files)}


def _config_file(config: Location) -> tuple[Path, str]:
    """The file, and the study's name."""
    file, shipped = Path(config), shipped_studies()
    if file.is_file():
        return file, file.stem
    if str(config) not in shipped:
        raise InputError(f"{config}: no such file. The shipped studies are {', '.join(shipped)}.")
    return shipped[str(config)], str(config)


def _folder(out: Location | None, name: str, base: Config) -> Path:
    name = name or f"{base.env}-{base.algo_label}".rpartition("/")[2].lower()
    return Path(out or Path("studies", safe_name(name)))


def _options(file: Path | None, settings: Layer, arguments: Mapping[str, float | None]) -> Options:
    """The `study` section, under the `arguments` that are not None."""
    document = read_mapping(file) if file else {}
    given = {key: value for key, value in arguments.items() if value is not None}
    if file in shipped_studies().values() and given.keys() & {"trials", "minutes"}:
        # A shipped limit must not end the study before the user's own.
        document = merge(document, {"study": {"trials": None, "minutes": None}})
    source = f"{file or 'config'}: study"
    options = validate(Options, merge(document, settings).get("study") or {}, source)
    if options.minimize_time and "pruner" in options.model_fields_set and options.pruner != "none":
        raise InputError(f"{source}: pruner: a study with minimize_time cannot prune.")
    return options.replace("options", **given)


def _threads(options: Options) -> int:
    return (
        max(cores() // (options.workers or 1), 1) if options.threads == "all" else options.threads
    )


def _cluster(address: str, options: Options, plan: Plan, imports: Collection[str]) -> Pool:
    try:
        from rlsuite.tuning.cluster import DaskPool
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install '.[dask]'.") from None
    return DaskPool(address, options.workers, _threads(options), plan.configs_with_files(), imports)


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(before)


def _write_config(path: Path, config: Config) -> str:
    """Its input files are named from its own folder, as `train --config` reads them."""
    path.parent.mkdir(exist_ok=True)
    files = {key: relative_to(path.parent, file) for key, file in input_files(config).items()}
    write_yaml(path, merge(config.model_dump(mode="json"), {"env_kwargs": files}))
    return str(path.absolute())


def _shareable(folder: Path, result: Result) -> Result:
    """`result` for a file in `folder`, with no absolute path."""
    front = [
        each | {"config": relative_to(folder, Path(each["config"]))} for each in result["front"]
    ]
    return result | {
        "best_config": relative_to(folder, Path(result["best_config"])),
        "best_settings": without_folders(result["best_settings"]),
        "front": front,
    }


def _result(folder: Path, study_log: StudyLog, found: Retest) -> Result:
    """Writes the configs that it names."""
    winner, (gain, gain_ci), (helped, verdict) = found.winner, found.gain(), found.verdict()
    outcomes = Counter[str](score_of(each).outcome for each in study_log.finished())
    returns = [each.mean_return for each in found.tests[winner.number]]
    front = study_log.study.best_trials if study_log.options.minimize_time else []
    return {
        "trials": outcomes.total(),
        **{outcome: outcomes[outcome] for outcome in _OUTCOMES},
        "best_trial": winner.number,
        "best_config": _write_config(folder / "best.yaml", study_log.config(winner)),
        "best_settings": study_log.plan.space.values(winner.params),
        "retest_return": fmean(returns),
        "retest_return_ci": interval(returns),
        "untuned_return": fmean(each.mean_return for each in found.tests[0]),
        "retest_value": fmean(values(found.tests[winner.number])),
        "untuned_value": fmean(values(found.tests[0])),
        "fresh_episodes": found.fresh_episodes(),
        "cut_episodes": sum(each.cut_episodes for own in found.tests.values() for each in own),
        "gain": gain,
        "gain_ci": gain_ci,
        "helped": helped,
        "verdict": verdict,
        "front": [
            {
                "value": score_of(each).value,
                "seconds": score_of(each).seconds,
                "config": _write_config(
                    folder / f"front/{each.number}.yaml", study_log.config(each)
                ),
            }
            for each in ranked(front)
        ],
        "seconds": study_log.seconds,
    }


def _conclude(folder: Path, store: Store, study_log: StudyLog, found: Retest) -> Outcome:
    from rlsuite.tuning.report import write_report  # Matplotlib is slow to load

    for name in ("report.html", "result.json"):  # neither may be left beside a newer best.yaml
        (folder / name).unlink(missing_ok=True)
    result, measure = _result(folder, study_log, found), study_log.plan.record["measure"]
    sides = {"Untuned": 0} | ({"Winner": found.winner.number} if found.winner.number else {})
    counts = ", ".join(f"{result[each]:,} {each}" for each in _OUTCOMES)
    summary = {
        "Trials": f"{result['trials']:,}: {counts}",
        "Measure": f"{measure}, over {study_log.options.retest_seeds} fresh training seeds",
    }
    for name, trial in sides.items():
        own = values(found.tests[trial])
        summary[name] = f"trial {trial}: {with_interval(fmean(own), interval(own))}"
    if result["fresh_episodes"] is False:
        summary["Episodes"] = (
            "The env plays the same episodes whatever its seed. Training and the search saw them "
            "too, so the gain says nothing of new ones."
        )
    elif files := sorted(found.tests[0][0].data or ()):
        summary["Episodes"] = not_held_out(files, "The search")
    if study_log.has_changed_code:
        summary["Changed code"] = CHANGED_CODE
    if result["cut_episodes"]:
        summary["Cut short"] = (
            f"{result['cut_episodes']:,} of the test's episodes were cut before they ended. "
            "Set env_kwargs.max_episode_steps for another limit."
        )
    summary["Verdict"] = result["verdict"]
    write_text(folder / "result.json", to_json(_shareable(folder, result)))
    write_report(folder, study_log, found, summary, measure)
    report = str((folder / "report.html").absolute())
    places = {"study": str(folder.absolute()), "storage": store.address, "report": report}
    shown = {"Config": result["best_config"], "Storage": store.address, "Report": report}
    return Outcome(places | result, summary | shown, None)


def _run(study_log: StudyLog, pool: Pool, progress: Progress | None) -> Retest:
    def show(note: str = "") -> None:
        if progress:
            finished = study_log.finished()
            best = [f"best so far {number(score_of(each).value)}" for each in ranked(finished)[:1]]
            total = len(finished) if note else search.total or len(finished) + pool.size
            progress(len(finished), total, note or "".join(best))

    search = Search(study_log, pool, show)
    show()
    search.run()
    return retest(study_log, pool, show)


def tune(
    config: Location | None = None,
    settings: Layer | None = None,
    *,
    out: Location | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    workers: int | None = None,
    storage: str | None = None,
    scheduler: str | None = None,
    allow_import: Collection[str] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Begin or continue the study in `out`, or in `studies/` under the config's name.

    `config` is a file or a shipped study's name. `settings` override it, and may have `search` and
    `study` sections too.
    """
    file, name = _config_file(config) if config else (None, "")
    sections = merge(read_mapping(file) if file else {}, settings := settings or {})
    options = _options(file, settings, {"trials": trials, "minutes": minutes, "workers": workers})
    threads, allow_import = _threads(options), allowed_by(settings, allow_import)
    if threads < 1:
        raise InputError(f"study: threads: expected `all` or at least 1, not {threads}.")
    # Local workers load their libraries while this process checks the config.
    size = 0 if scheduler else options.workers or max(cores() // threads, 1)
    local = LocalPool(size, threads, allow_import)
    with closing(local), _optuna_quiet():
        folder_of = partial(_folder, out, name)
        record = new_record(
            settings,
            file,
            sections.get("search"),
            options,
            allow_import,
            has_begun=lambda base: (folder_of(base) / "study.json").exists(),
        )
        folder = folder_of(Plan(record).base)
        stopping = signals.interrupting("The same command carries on.")
        with stopping, open_store(folder, storage) as store:
            study_log = StudyLog(store, record, options)
            with closing(
                _cluster(scheduler, options, study_log.plan, allow_import) if scheduler else local
            ) as pool:
                found = _run(study_log, pool, progress)
            return _conclude(folder, store, study_log, found)
