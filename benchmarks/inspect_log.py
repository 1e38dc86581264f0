"""The memory and time of a check on a large Inspect log: `python -m benchmarks.inspect_log`.

The log is written as `.json` and as `.eval`, each of about `--megabytes` on disk. As in a real one,
nearly all of it is transcripts. The target is under 1 GiB of memory for a log of 1 GB.
"""

import argparse
import base64
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

_TRANSCRIPT = ("messages", "events")
_SAMPLE_BYTES = 20_000
_EPOCHS = 5


def make_header(epochs=1, ids=None, status="success"):
    spec = {"task": "task", "config": {"epochs": epochs}, "dataset": {"sample_ids": ids}}
    return {"version": 2, "status": status, "eval": spec}


def write_json_log(path, samples, **header):
    """Write samples one at a time as Inspect's `.json` log, and return the path."""
    with Path(path).open("w") as file:
        file.write(json.dumps(make_header(**header)).removesuffix("}") + ', "samples": [')
        file.writelines("," * (at > 0) + json.dumps(each) for at, each in enumerate(samples))
        file.write("]}")
    return path


def write_eval_log(path, samples, **header):
    """Write samples one at a time as Inspect's `.eval` log, and return the path."""
    summaries = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
            summaries.append({key: each[key] for key in each.keys() - _TRANSCRIPT})
            if len(each["input"]) > 5120:
                summaries[-1]["input"] = each["input"][:5120] + "...\n(content truncated)"
        archive.writestr("summaries.json", json.dumps(summaries))
        archive.writestr("header.json", json.dumps(make_header(**header)))
    return path


def make_samples(megabytes, packed):
    """Yield samples with random transcripts, which shrink by only a quarter when `packed`."""
    rng = random.Random(0)
    event_bytes = _SAMPLE_BYTES // 20 if packed else _SAMPLE_BYTES // 20 * 3 // 4
    for at in range(max(megabytes * 10**6 // _SAMPLE_BYTES // _EPOCHS, 1) * _EPOCHS):
        events = [
            {"text": base64.b64encode(rng.randbytes(event_bytes)).decode()} for _ in range(20)
        ]
        yield {
            "id": at // _EPOCHS,
            "epoch": at % _EPOCHS + 1,
            "input": f"Question {at // _EPOCHS}",
            "target": "yes",
            "scores": {"match": {"value": rng.choice("CCI")}},
            "metadata": {"topic": "abc"[at // _EPOCHS % 3]},
            "events": events,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    megabytes = parser.parse_args().megabytes
    with TemporaryDirectory() as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text("task: per_example\nsatisfice: [{metric: mean, min: 0.1, per: topic}]\n")
        for suffix, write in ((".json", write_json_log), (".eval", write_eval_log)):
            samples = make_samples(megabytes, packed=suffix == ".eval")
            log = write(Path(folder, f"log{suffix}"), samples, epochs=_EPOCHS)
            command = [sys.executable, "-m", "gatekeeper", "check", log, "--policy", policy]
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit(f"The check of {log.name} did not pass.")
            seconds, peak = time.perf_counter() - started, usage.ru_maxrss / 2**10
            print(f"{suffix}: {log.stat().st_size / 1e6:,.0f} MB, {seconds:.1f} s, {peak:,.0f} MiB")
            log.unlink()


if __name__ == "__main__":
    main()
