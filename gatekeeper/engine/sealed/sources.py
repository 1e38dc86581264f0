"""What a sealed run reads: the policy's tables from memory, uploads by id, and never a model."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from gatekeeper.engine.run import SEARCHABLE_ROWS
from gatekeeper.engine.sealed.holdings import Holdings
from gatekeeper.errors import GatekeeperError, quoted
from gatekeeper.inputs.aligned import Aligned
from gatekeeper.inputs.manifest import Model
from gatekeeper.inputs.pairing import ids_of
from gatekeeper.inputs.sources import Sources
from gatekeeper.inputs.table import Table
from gatekeeper.policy.schema import Settings
from gatekeeper.verdict import Input

if TYPE_CHECKING:
    from gatekeeper.inputs.models.host import Host

NO_MODEL_IS_RUN = "A server never runs a model"


class SealedSources(Sources):
    def __init__(self, settings: Settings, holdings: Holdings) -> None:
        super().__init__(settings)
        self.holdings = holdings
        self._asked: dict[str, str | None] = {}
        """Each table's name in the order of reading, with its digest if it is a held one."""

    @cached_property
    def host(self) -> "Host":
        raise GatekeeperError(f"{NO_MODEL_IS_RUN}.")

    @property
    def inputs(self) -> list[Input]:
        read = {each.path: each.sha256 for each in super().inputs}
        digests = self._asked | read
        return [Input(path=path, sha256=sha) for path, sha in digests.items() if sha]

    def table(self, source: object, description: str) -> Table:
        held = self.holdings.tables.get(source) if isinstance(source, Path) else None
        if isinstance(held, GatekeeperError):
            raise GatekeeperError(*held.faults)  # anew, or its traceback would keep every run
        # With few rows, trying every labelling would find the one that has this digest.
        safe = held is not None and held.table.height >= SEARCHABLE_ROWS
        self._asked[str(source)] = held.sha256 if held and safe else None
        return held.table if held else super().table(source, description)

    def predicts(self, model: Model, split: str) -> bool:
        return split in model.manifest.predictions

    def predictions(self, model: Model, split: str) -> Table:
        if model.manifest.model is not None and not self.predicts(model, split):
            cause = (
                f"the {model.role} has a model but no saved predictions for the split "
                f"{quoted(split)}. {NO_MODEL_IS_RUN}, so save them under 'predictions', or "
                "measure it elsewhere and compare `reported.NAME`."
            )
            raise GatekeeperError(model.document.fault(("predictions",), cause))
        return super().predictions(model, split)

    def aligned(self, model: Model, split: str, truth: Table) -> Aligned:
        if model.role == "candidate" and split in self.settings.datasets:
            # Pairing by position checks the table's own labels, and so would confirm guesses.
            name = self.settings.columns.id_names[0]
            fix = "On a server, rows are paired by id alone."
            self.predictions(model, split).require(name, "the id", fix)
        return super().aligned(model, split, truth)


class InIdOrder(SealedSources):
    """For wording errors: which row comes first must not tell how a dataset is sorted."""

    def dataset(self, split: str) -> Table | None:
        table = super().dataset(split)
        ids = ids_of(table, self.settings.columns.id_names) if table else None
        if table is None or ids is None:
            return table

        def in_order() -> Table:
            order = ids.select(pl.arg_sort_by(ids.columns)).to_series()
            return Table(
                table.name,
                table.headers,
                table.height,
                lambda at: [table.column(table.headers[i]).gather(order) for i in at],
                separator=table.separator,
            )

        return table.derived("in id order", in_order)
