"""Pin the verdicts again, after a deliberate change: `python -m tests.golden`.

Digests are only added for new cases. Ledgers hold them, so a pinned one must never change.
"""

import json
import tempfile
from contextlib import chdir

from tests.golden.cases import CASES, DIGESTS, VERDICTS, outcome, write_inputs


def save(path, pinned):
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in pinned.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    write_inputs()
    found = {name: outcome(name) for name in CASES}
earlier = json.loads(DIGESTS.read_text()) if DIGESTS.exists() else {}
save(VERDICTS, {name: verdict for name, (verdict, _) in found.items()})
save(DIGESTS, {name: digests for name, (_, digests) in found.items()} | earlier)
