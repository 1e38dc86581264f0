from pathlib import Path

import pytest

from gatekeeper.child.memory import cgroup_limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "700"}),
        ("0::/ci/job", {"ci/job/memory.max": "max", "ci/memory.max": "700", "b/memory.max": "1"}),
        # A container sees its own group as the root, under the host's name for it.
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "700"}),
    ],
)
def test_a_cgroups_limit_is_found(write, membership, files):
    assert list(cgroup_limits(Path())) == []
    write("proc/self/cgroup", membership)
    for name, limit in files.items():
        write(f"sys/fs/cgroup/{name}", f"{limit}\n")
    assert list(cgroup_limits(Path())) == [700]
