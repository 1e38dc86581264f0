"""The peers' environments and the tables, each made once and kept outside the checkout."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.workloads import write_features, write_models


def python_with(cache: Path, packages: tuple[str, ...]) -> Path:
    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        # -E, here and when a peer runs: our PYTHONPATH and bytecode settings are not the peer's.
        pip = [folder / "bin" / "python", "-E", "-m", "pip", "install", "--quiet", "--compile"]
        subprocess.run([*pip, *packages], check=True, stdout=sys.stderr)

    name = "+".join(packages).replace("<", "-below-")
    return make_once(cache / "environments" / name, install) / "bin" / "python"


def tables(cache: Path, drift: bool, rows: int, form: str) -> Path:
    kind, write = ("features", write_features) if drift else ("models", write_models)
    folder = make_once(
        cache / "tables" / f"{kind}-{rows}-{form}", lambda new: write(new, rows, form)
    )
    # Whoever runs first must not be the one to wait for the disk.
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while file.read(2**24):
                pass
    return folder


def make_once(folder: Path, make: Callable[[Path], None]) -> Path:
    complete = folder / "complete"
    if not complete.exists():
        print(f"making {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        complete.touch()
    return folder
