"""A folder of results. They arrive whole, and replace nothing unless told to."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gatekeeper.common.errors import Fault, GatekeeperError, quote_list
from gatekeeper.common.paths import expect_output


@dataclass(frozen=True)
class Destination:
    folder: Path
    names: str
    """A pattern for every file that this work, or an earlier run of it, could have written."""
    inputs: Sequence[Path]
    force: bool

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a folder to write into. Its files move to the destination only if all goes well."""
        expect_output(self.folder)
        fresh = not self.folder.exists()
        try:
            self._earlier()
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder) as draft:
                yield Path(draft)
                # What is left of an earlier run would be taken for part of this one.
                for path in self._earlier():
                    path.unlink()
                for path in list(Path(draft).iterdir()):
                    path.replace(self.folder / path.name)
        except OSError as error:
            cause = f"cannot write to this folder: {error.strerror or error}."
            raise GatekeeperError(Fault(cause, str(self.folder))) from error
        finally:
            if fresh:
                with suppress(OSError):
                    self.folder.rmdir()

    def _earlier(self) -> list[Path]:
        for source in self.inputs:
            if source.is_dir() and self.folder.resolve().is_relative_to(source.resolve()):
                cause = f"this is inside the input {source}. Choose another --out."
                raise GatekeeperError(Fault(cause, str(self.folder)))
        present = sorted(self.folder.iterdir()) if self.folder.exists() else []
        earlier = [path for path in present if re.fullmatch(self.names, path.name, re.IGNORECASE)]
        inputs = {path.resolve() for path in self.inputs}
        for path in earlier:
            if path.resolve() in inputs or path.is_dir():
                what = "an input" if path.resolve() in inputs else "a folder"
                cause = f"this is {what}, so it is not replaced. Choose another --out."
                raise GatekeeperError(Fault(cause, str(path)))
        if earlier and not self.force:
            cause = (
                f"it already holds {quote_list((path.name for path in earlier), 3)}. Choose "
                "another --out, or pass --force to replace them."
            )
            raise GatekeeperError(Fault(cause, str(self.folder)))
        return earlier
