"""The size of a base install, beside MLflow's: `python -m benchmarks.size`."""

import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

TARGET = 0.5
UNWANTED = {"pandas", "scikit-learn"}


def installed(requirement: str | Path) -> tuple[dict[str, float], set[str]]:
    """MiB on disk, with and without bytecode, and the packages. pip itself is not among them."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-E", "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([*pip, "--target", folder, requirement], check=True)
        blocks = {path: path.lstat().st_blocks for path in Path(folder).rglob("*")}
        names = {each.name for each in distributions(path=[folder])}
    plain = sum(count for path, count in blocks.items() if "__pycache__" not in path.parts)
    return {
        "as pip leaves it": sum(blocks.values()) / 2048,
        "without bytecode": plain / 2048,
    }, names


def main() -> None:
    (ours, names), (theirs, _) = map(installed, (Path(__file__).parent.parent, "mlflow"))
    if names & UNWANTED:
        sys.exit(f"the base install has {', '.join(names & UNWANTED)}")
    print("| Install | Gate | MLflow | Ratio | Target |\n|---|---|---|---|---|")
    for method, size in ours.items():
        ratio = size / theirs[method]
        target = f"under {TARGET}: {'met' if ratio < TARGET else '**missed**'}"
        print(f"| {method} | {size:.0f} MiB | {theirs[method]:.0f} MiB | {ratio:.2f} | {target} |")


if __name__ == "__main__":
    main()
