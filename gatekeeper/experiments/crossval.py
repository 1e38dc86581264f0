"""Cross-validates each setting of a grid on the training split, and writes it as a candidate."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.engine.judging import list_input_paths
from gatekeeper.experiments.destination import Destination
from gatekeeper.experiments.division import Fold, divide
from gatekeeper.experiments.estimator import Setting, expand_grid
from gatekeeper.experiments.examples import Examples
from gatekeeper.experiments.fitting import Fitter, Job, fitter
from gatekeeper.experiments.scoring import FIT_SECONDS, Scorer, scorer_for
from gatekeeper.inputs.folds import DIGEST
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.truth import Truth
from gatekeeper.measure.metric_rule import Folds, Reported
from gatekeeper.measure.variants import find_goal
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import Policy
from gatekeeper.results.selection import Ranking
from gatekeeper.selection.screen import screen, screening_rules
from gatekeeper.selection.standings import list_criteria, make_standings
from gatekeeper.tables.pairing import read_ids

_NAME = r"\w[\w.+-]*"


@dataclass(frozen=True)
class Search:
    estimator: str
    grid: Path | None
    name: str
    folds: int
    repeats: int
    stratify: bool
    ignore_time: bool
    seed: int | None
    container: str
    refit_all: bool
    jobs: int
    scheduler: str | None


@dataclass(frozen=True)
class Findings:
    rows: int
    features: list[str]
    manner: str
    ranking: Ranking
    refitted: list[str]


def cross_validate(search: Search, policy: Policy, folder: Path, *, force: bool) -> Findings:
    _check(search, policy)
    seed = policy.settings.seed if search.seed is None else search.seed
    context = Context(policy, Sources(policy.settings, policy.registry), None, None, trivial=False)
    scorer = scorer_for(policy)
    outputs = rf"{re.escape(search.name)}-\d+\.(json|joblib|.+\.csv)"
    inputs = [*list_input_paths(context), *([search.grid] if search.grid else [])]
    with Destination(folder, outputs, inputs, force).staged() as draft:
        settings = expand_grid(search.estimator, search.grid, search.name, seed)
        train = context.sources.dataset("train")
        assert train is not None
        read_ids(train, policy.settings.columns.id_names)  # a repeated row would be in two folds
        examples = Examples(Truth(train, policy.settings, True, ()), search.container)
        stratify = search.stratify and examples.classes is not None
        source = "".join(each.sha256 for each in context.sources.inputs)
        folds = divide(
            examples,
            source,
            folds=search.folds,
            repeats=search.repeats,
            stratify=stratify,
            seed=seed,
        )
        # Read now, so that a fault in one shows before the fits and not after.
        others = {
            name: (examples.x(table), examples.keys(table))
            for name in policy.settings.datasets
            if name != "train" and (table := context.sources.dataset(name))
        }
        with fitter(examples.x(train), examples.y, search.jobs, search.scheduler) as fits:
            manifests = _score(settings, folds, examples, scorer, fits, draft)
            ranking = _rank(context, list(manifests), draft)
            chosen = [
                s for s in settings if search.refit_all or s.name == ranking.candidates[0].name
            ]
            _refit(chosen, others, examples, fits, manifests, draft)
    kinds = ["stratified"] * stratify + ["grouped"] * (examples.truth.group is not None)
    times = f"{search.repeats} x " if search.repeats > 1 else ""
    manner = f"{times}{search.folds} {', '.join(kinds) or 'shuffled'} folds with seed {seed}"
    refitted = [each.name for each in chosen]
    return Findings(train.height, list(examples.features), manner, ranking, refitted)


def _check(search: Search, policy: Policy) -> None:
    settings, cause = policy.settings, None
    if not re.fullmatch(_NAME, search.name):
        raise GatekeeperError(
            f"--name {quote(search.name)} is used in file names, so it may have only letters, "
            "digits and .+-_"
        )
    if settings.traits.label_type not in ("class", "quantity"):
        cause = "crossval needs `task: binary`, multiclass or regression."
    elif "train" not in settings.datasets:
        cause = "crossval needs the training split. Add `datasets: {train: PATH}`."
    elif not isinstance(find_goal(policy).source, Folds):
        cause = "settings are ranked on their fold scores. Add `split: folds` to 'optimize'."
    elif settings.columns.time and not search.ignore_time:
        cause = (
            f"the policy names a time column, {quote(settings.columns.time)}, and shuffled folds "
            "would train on the future. If that does no harm here, pass --ignore-time."
        )
    else:
        train = settings.datasets["train"].resolve()
        for name, path in settings.datasets.items():
            if name in ("dev", "test") and path.resolve() == train:
                cause = (
                    f"'train' and {quote(name)} are the same table. Divide it with `gatekeeper "
                    "split`."
                )
    if cause:
        raise GatekeeperError(policy.documents[-1].fault((), cause))


def _score(
    settings: Sequence[Setting],
    folds: Sequence[Fold],
    examples: Examples,
    scorer: Scorer,
    fits: Fitter,
    draft: Path,
) -> dict[str, dict[str, Any]]:
    """Write each setting's fold scores and manifest."""
    work = list(product(settings, folds))
    jobs = (Job(_title(s, fold), s.pickled, fold.rows(len(examples.y))) for s, fold in work)
    rows: dict[str, list[dict[str, Any]]] = {setting.name: [] for setting in settings}
    progress.step(f"Fitting {len(work):,} times")
    for done, ((setting, fold), fitted) in enumerate(zip(work, fits.run(jobs), strict=True), 1):
        progress.step(f"Fitted {done:,} of {len(work):,}")
        columns, named = examples.outputs(fitted, 0)
        scores = scorer.scores(
            examples.facts(fold.held_out) | columns, named, _title(setting, fold)
        )
        place = {"repeat": fold.repeat, "fold": fold.number}
        rows[setting.name].append(
            place | scores | {FIT_SECONDS: fitted.seconds, DIGEST: fold.digest}
        )
    manifests = {}
    for setting in settings:
        name = setting.name
        pl.DataFrame(rows[name]).write_csv(draft / f"{name}.folds.csv")
        manifests[name] = {
            "name": name,
            "params": setting.params,
            "metrics": {FIT_SECONDS: fmean(row[FIT_SECONDS] for row in rows[name])},
            "folds": f"{name}.folds.csv",
        }
        _save(manifests[name], draft)
    return manifests


def _rank(context: Context, names: Sequence[str], draft: Path) -> Ranking:
    """Rank the settings as `select` would.

    It uses only the limits that fold scores and fit times can answer.
    """
    rules = [
        replace(rule, margin=None)
        for rule in screening_rules(context)
        if rule.folds or rule.source == Reported(FIT_SECONDS)
    ]
    entries = screen(
        context, [load_model(draft / f"{name}.json", "candidate") for name in names], rules
    )
    criteria = list_criteria(rules, entries)
    return Ranking(
        criteria=criteria, candidates=make_standings(context, rules[0], criteria, entries)
    )


def _refit(
    chosen: Sequence[Setting],
    others: dict[str, tuple[Any, dict[str, Any]]],
    examples: Examples,
    fits: Fitter,
    manifests: dict[str, dict[str, Any]],
    draft: Path,
) -> None:
    """Fit on the whole training split, save the model, and predict the other splits."""
    progress.step("Refitting")
    jobs = [Job(f"The refit of {setting.name}", setting.pickled) for setting in chosen]
    for setting, fitted in zip(
        chosen, fits.run(jobs, [x for x, _ in others.values()]), strict=True
    ):
        manifest = manifests[setting.name]
        assert fitted.pickled is not None
        (draft / f"{setting.name}.joblib").write_bytes(fitted.pickled)
        manifest["model"] = {
            "path": f"{setting.name}.joblib",
            "features": list(examples.features),
            "input": examples.container,
        }
        for at, (split, (_, keys)) in enumerate(others.items()):
            columns, manifest["columns"] = examples.outputs(fitted, at)
            safe = re.fullmatch(_NAME, split) and split != "folds"
            file = f"{setting.name}.{split if safe else at}.csv"
            pl.DataFrame(keys | columns).write_csv(draft / file)
            manifest.setdefault("predictions", {})[split] = file
        _save(manifest, draft)


def _save(manifest: dict[str, Any], draft: Path) -> None:
    text = json.dumps(manifest, indent=2, ensure_ascii=False)
    (draft / f"{manifest['name']}.json").write_text(text + "\n", encoding="utf-8")


def _title(setting: Setting, fold: Fold) -> str:
    params = ", ".join(f"{name}={value}" for name, value in setting.params.items())
    repeat = f" of repeat {fold.repeat}" if fold.repeat > 1 else ""
    return f"Fold {fold.number}{repeat} of {setting.name}" + (f" ({params})" if params else "")
