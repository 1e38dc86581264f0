import os
import resource
import sys

import polars as pl
import pytest

from gatekeeper.common import memory
from tests.helpers import frame, judged, refusal

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")
POLICY = {"task": "binary", "satisfice": [{"metric": "roc_auc", "min": 0.1}]}
RESAMPLED = {"metric": "roc_auc", "min": 0.1, "test": "bootstrap"}
"""A rule that needs all rows at once, where any other would be spilled."""
SECOND = {"memory.max": 700, "memory.current": 500, "memory.stat": "anon 400\ninactive_file 100"}
FIRST = {
    "memory.limit_in_bytes": 700,
    "memory.usage_in_bytes": 500,
    "memory.stat": "total_active_file 100",
}


@pytest.mark.parametrize(
    ("membership", "groups"),
    [
        ("0::/", {"": SECOND}),
        ("0::/ci/job", {"ci/job": {"memory.max": "max"}, "ci": SECOND, "b": {"memory.max": 1}}),
        # A container sees its own group as the root, under the host's name for it.
        ("5:cpu:/\n4:memory:/docker/abc", {"memory": FIRST}),
    ],
)
def test_a_containers_limit_counts_and_its_file_cache_does_not(write, tmp_path, membership, groups):
    assert memory.free(tmp_path) > 2**20
    write("proc/self/cgroup", membership)
    for group, files in groups.items():
        for name, content in files.items():
            write(f"sys/fs/cgroup/{group}/{name}", f"{content}\n")
    assert memory.free(tmp_path) == 300


def test_a_few_bytes_that_hold_more_rows_than_any_memory_are_refused(write, cli, monkeypatch):
    write("one.parquet", pl.select(label=pl.repeat(1, 5_000_000), score=0.5))
    monkeypatch.setattr(memory, "room", lambda: 150 * 2**20)
    said = refusal("one.parquet", RESAMPLED)
    assert "'bootstrap' needs all rows at once" in said
    assert judged(frame(label=[0, 1] * 9, score=[0.1, 0.9] * 9), POLICY["satisfice"][0]).value == 1


@LINUX
@pytest.mark.parametrize("parts", [30, 200])
def test_under_a_real_limit_the_exit_is_2_and_not_a_kill(write, cli, tmp_path, parts):
    write("rows/0.parquet", pl.select(label=pl.int_range(2_000_000) % 2, score=0.5))
    for part in range(1, parts):
        (tmp_path / f"rows/{part}.parquet").hardlink_to("rows/0.parquet")

    def limited():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    threads = dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"], "2")
    policy = write("policy.json", POLICY | {"satisfice": [RESAMPLED]})
    done = cli("check", "rows", "--policy", policy, preexec_fn=limited, env=os.environ | threads)
    assert done.returncode == 2
    assert "use fewer rows" in " ".join(done.stderr.split())
