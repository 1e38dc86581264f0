"""What is compared with what, and the target for each."""

from dataclasses import dataclass

from benchmarks.workloads import METRICS


@dataclass(frozen=True)
class Peer:
    title: str
    script: str
    packages: tuple[str, ...]

    def needs(self, form: str) -> tuple[str, ...]:
        # pandas imports pyarrow wherever it is installed, which a CSV script should not pay for.
        arrow = form != "csv" and "pandas" in self.packages
        return (*self.packages, "pyarrow") if arrow else self.packages


SKLEARN = Peer("pandas + scikit-learn", "pandas_sklearn", ("pandas", "scikit-learn", "scipy"))
SCIPY = Peer("pandas + scipy", "pandas_scipy", SKLEARN.packages)
# rapidstats needs pyarrow, and does not say so.
RAPIDSTATS = Peer("polars + rapidstats", "polars_rapidstats", ("polars", "pyarrow", "rapidstats"))
BOOTSTRAP = Peer("rapidstats' paired bootstrap", "rapidstats_bootstrap", RAPIDSTATS.packages)
MLFLOW = Peer("MLflow's evaluate and validate", "mlflow_validate", ("mlflow",))
# Evidently 0.7 imports a private function that pandas 3.1 has dropped.
EVIDENTLY = Peer("Evidently", "evidently_drift", ("evidently", "pandas<3.1", "pyarrow"))
# Not timed: it vouches for the values where the gate's only rival is itself.
WITNESS = Peer("sums over the parts", "by_parts", ("numpy", "polars"))


@dataclass(frozen=True)
class Target:
    """With no peer, the gate is set beside itself on a tenth of the rows."""

    peer: Peer | None
    ratio: float
    no_more_memory: bool = False
    gib: float | None = None


@dataclass(frozen=True)
class Contest:
    """`metrics` is empty for drift."""

    work: str
    rows: int
    metrics: tuple[str, ...]
    forms: tuple[str, ...]
    targets: tuple[Target, ...]


FILES = ("csv", "parquet")
FOUR = ("f1", "roc_auc", "average_precision", "log_loss")
CONTESTS = {
    "1k": Contest("six metrics", 1_000, METRICS, FILES, (Target(SKLEARN, 0.33),)),
    "1m": Contest(
        "six metrics", 1_000_000, METRICS, FILES, (Target(SKLEARN, 0.15), Target(MLFLOW, 1 / 10))
    ),
    "10m": Contest(
        "six metrics",
        10_000_000,
        METRICS,
        FILES,
        (Target(SKLEARN, 0.07, no_more_memory=True), Target(RAPIDSTATS, 1)),
    ),
    "intervals": Contest("four intervals", 100_000, FOUR, ("csv",), (Target(BOOTSTRAP, 1 / 80),)),
    "drift": Contest(
        "drift in 50 columns", 200_000, (), FILES, (Target(SCIPY, 0.3), Target(EVIDENTLY, 1 / 20))
    ),
    "100m": Contest("six metrics", 100_000_000, METRICS, ("parts",), (Target(None, 13, gib=8),)),
}
