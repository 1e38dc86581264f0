"""The Python interface: `check`, `canary`, `explain`, `promote` and `select`, and their results."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.resources import Resources, using
from gatekeeper.documents.sizes import parse_memory
from gatekeeper.engine.judging import prepare
from gatekeeper.governance.checking import decide
from gatekeeper.governance.workflow import Decision
from gatekeeper.policy.load import load_policy
from gatekeeper.results import canary as live
from gatekeeper.results import explanation, selection, verdict
from gatekeeper.results.verdict import raise_errors
from gatekeeper.tables.saved import removing_folders


class Verdict(verdict.Verdict):
    """The result of `check` or `promote`. It is true only for a pass, and prints as a report."""

    def __str__(self) -> str:
        from click import unstyle

        from gatekeeper.report import text

        return unstyle(text.render(self))

    def _repr_html_(self) -> str:
        from gatekeeper.report import notebook

        return notebook.render(self)


class Selection(selection.Selection, Verdict):
    """The result of `select`: the leader's verdict, and how every candidate stood."""


class Canary(live.Canary, Verdict):
    """The result of `canary`. Its `decision` is pass, fail or wait."""


class Explanation(explanation.Explanation):
    """The result of `explain`. It prints as a report, and `table` has every row that changed."""

    def __str__(self) -> str:
        from gatekeeper.report.explanation import render

        return render(self)


V = TypeVar("V", bound=Verdict)


def check(
    candidate: object,
    policy: object,
    baseline: object = None,
    *,
    plugins: Iterable[Any] = (),
    ledger: object = None,
    on: str | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
) -> Verdict:
    """Judge a candidate. Each argument is a path, a dict of the same shape, or a data frame.

    `baseline` overrides the policy's, and `plugins` are paths of one-file plugins. `ledger` is a
    path or URL in which to record the verdict. `on="dev"` judges the test rules on that split
    instead, and uses no try. `memory`, such as "2GiB", bounds the gate's own, and `scheduler` is
    the address of a Dask cluster to measure on. Raises `GatekeeperError` if it could not judge.
    """
    context = prepare(candidate, load_policy(policy, map(Path, plugins)), baseline, ledger=ledger)
    with _using(memory, scheduler):
        return _publish(decide(context, on), Verdict)


def canary(
    table: object,
    policy: object,
    baseline: object = None,
    *,
    plugins: Iterable[Any] = (),
    ledger: object = None,
    name: str | None = None,
    expects: int | None = None,
) -> Canary:
    """Judge live rows, validly however often this is called. Arguments are as for `check`.

    With a `baseline`, the rows are a shadow of its table. `name` is the model in the ledger, and
    `expects` the promotion that the rows came from. Raises `GatekeeperError` if it could not judge.
    """
    from gatekeeper.live.run import prepare_live, run_canary

    context = prepare_live(table, load_policy(policy, map(Path, plugins)), baseline, ledger)
    return _publish(run_canary(context, name, expects), Canary)


def explain(
    candidate: object,
    policy: object,
    baseline: object = None,
    *,
    on: str | None = None,
    metric: str | None = None,
    by: str | Iterable[str] = (),
    plugins: Iterable[Any] = (),
    ledger: object = None,
) -> Explanation:
    """Find the rows and segments in which a candidate is worse than the baseline, or is worst.

    Arguments are as for `check`. `metric` replaces the policy's, and `by` names the columns that
    segments are made of. With a ledger, a look at test uses the same try as `check` would.
    """
    from gatekeeper.governance.explaining import explain_run

    context = prepare(candidate, load_policy(policy, map(Path, plugins)), baseline, ledger=ledger)
    columns = [by] if isinstance(by, str) else list(by)
    found = explain_run(context, on=on, metric=metric, columns=columns, table=True)
    return Explanation.model_construct(**dict(found))


def promote(
    candidate: object,
    policy: object,
    baseline: object = None,
    *,
    plugins: Iterable[Any] = (),
    ledger: object = None,
    expects: int | None = None,
    reason: str | None = None,
    override: int | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
) -> Verdict:
    """Judge a candidate as `check` does, and on a pass make it the champion under its name.

    `expects` is the promotion that must still be the champion, or 0 for none. `override` is a
    rollback or rejection to go against, and needs a `reason`. Raises `GatekeeperError` if the gate
    could not judge, refused to promote, or recorded an approval that is not yet the last.
    """
    from gatekeeper.governance.promotion import promote_run

    context = prepare(candidate, load_policy(policy, map(Path, plugins)), baseline, ledger=ledger)
    with _using(memory, scheduler):
        found = promote_run(context, decision=Decision(expects, reason, override))
    if found.ledger and found.ledger.approvals_needed:
        raise GatekeeperError(found.notes[-1], code="approvals_needed")
    return _publish(found, Verdict)


def select(
    candidates: Iterable[object],
    policy: object,
    baseline: object = None,
    *,
    plugins: Iterable[Any] = (),
    ledger: object = None,
) -> Selection:
    """Choose among candidates, and check only the leader on test. Arguments are as for `check`.

    Raises `GatekeeperError` if the gate could not judge.
    """
    from gatekeeper.selection.choose import choose, load_candidates

    context = prepare(None, load_policy(policy, map(Path, plugins)), baseline, ledger=ledger)
    return _publish(
        choose(context, load_candidates(candidates, context.policy.registry)), Selection
    )


@contextmanager
def _using(memory: object, scheduler: str | None) -> Iterator[None]:
    resources = Resources(None if memory is None else parse_memory(memory), scheduler)
    with using(resources), removing_folders():
        yield


def _publish(found: verdict.Verdict, public: type[V]) -> V:
    """Raise a verdict's errors, or else return it without its hold on the run's tables."""
    rules = [each.detach() for each in found.rules]
    fields: dict[str, Any] = dict(raise_errors(found)) | {"rules": rules}
    return cast(V, public.model_construct(**fields))
