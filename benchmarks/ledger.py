"""The ledger under kills, on a full disk, and at size: `python -m benchmarks.ledger`.

Exits 1 if a target is missed. Writers are forked, so nothing here may import polars.
"""

import argparse
import hashlib
import io
import os
import random
import resource
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import func, insert, select, update

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.ledger import blobs, tables, views
from gatekeeper.ledger.address import parse_address
from gatekeeper.ledger.audit import audit
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.records import hash_text
from gatekeeper.ledger.store import Ledger, make_record

WHO = Provenance("benchmark")
NAME, TEST_SET = "churn", "one test set"
FILE_LIMIT = 2**20


def content(candidate, position):
    """About the size of a verdict of six rules."""
    verdict = {"verdict": "pass", "rules": [{"id": "rule", "message": "x" * 600}] * 6}
    use = {"test_set": TEST_SET, "candidate": candidate, "position": position}
    return {"version": "1", "verdict": verdict, "uses": [use]}


def record(ledger, *, promoted=False):
    candidate = os.urandom(32).hex()
    with ledger.writing(WHO) as writer:
        last = writer.append(
            "verdict", NAME, content(candidate, writer.use(TEST_SET, candidate)[0])
        )
        if promoted:
            data = os.urandom(20_000)
            sha256 = hashlib.sha256(data).hexdigest()
            blobs.put(writer.connection, sha256, io.BytesIO(data))
            last = writer.append("promotion", NAME, {"files": {"model": sha256}})
    return last


def forked_writer(ledger, file_limit=None):
    """Promotes until it is killed or cannot write, and acknowledges each on a pipe."""
    reading, writing = os.pipe()
    if pid := os.fork():
        os.close(writing)
        return pid, os.fdopen(reading)
    code = 1
    try:
        if file_limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
        while True:
            last = record(ledger, promoted=True)
            os.write(writing, f"{last.id} {last.hash}\n".encode())
    except GatekeeperError as error:
        print(f"  refused: {error}", flush=True)
        code = 2
    finally:
        os._exit(code)


def survived(title, ledger, acknowledged):
    found = audit(ledger)
    with ledger.reading() as reader:
        kept = [(reader.get(int(number)), sha) for number, sha in map(str.split, acknowledged)]
    lost = sum(each is None or each.hash != sha for each, sha in kept)
    # A verdict and its promotion are one transaction, so they are there in pairs.
    torn = found.records % 2
    print(
        f"{title}: {len(kept)} acknowledged, {lost} lost, {torn} torn, "
        f"{len(found.problems)} problems in {found.records} records"
    )
    return bool(kept) and not (lost or torn or found.problems)


def kills(ledger, count):
    record(ledger, promoted=True)
    started = time.perf_counter()
    record(ledger, promoted=True)
    one, rng = time.perf_counter() - started, random.Random(0)
    acknowledged = []
    for number in range(count):
        pid, pipe = forked_writer(ledger)
        with pipe:
            # Every other writer is known to be under way, however busy the machine is.
            acknowledged += [pipe.readline()] if number % 2 else []
            time.sleep(rng.uniform(0, 3 * one))
            os.kill(pid, signal.SIGKILL)
            if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != -signal.SIGKILL:
                return False
            acknowledged += pipe.readlines()
    return survived(f"{count} kills", ledger, acknowledged)


def full_disk(folder, file_limit):
    with tempfile.TemporaryDirectory(dir=folder) as own:
        ledger = Ledger(parse_address(Path(own, "full.db")))
        pid, pipe = forked_writer(ledger, file_limit)
        with pipe:
            acknowledged = pipe.readlines()
        refused = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 2
        title = "file-size limit" if file_limit else "full disk"
        return survived(title, ledger, acknowledged) and refused


def fill(ledger, total):
    """A real chain, written in bulk."""
    with ledger.writing(WHO) as writer:
        number, previous = writer.end()
        position = writer.connection.scalar(select(func.max(tables.uses.c.position))) + 1
        while number < total:
            rows, uses = [], []
            for _ in range(min(2000, total - number)):
                number += 1
                body = content(hash_text(str(number)), position)
                row, made = make_record(number, previous, "verdict", NAME, body)
                previous, position = made.hash, position + 1
                rows.append(row)
                uses += body["uses"]
            writer.connection.execute(insert(tables.records), rows)
            writer.connection.execute(insert(tables.uses), uses)
        writer.connection.execute(update(tables.head).values(record=number, hash=previous))


def scale(small, large, total):
    for ledger, size in ((small, 100), (large, total)):
        record(ledger, promoted=True)
        fill(ledger, size)
    held = True
    for title, work in (("list", lambda each: views.history(each, NAME, 100)), ("record", record)):
        times = {small: [], large: []}
        for _ in range(41):  # in turns, so that the machine's drift falls on both
            for ledger, taken in times.items():
                started = time.perf_counter()
                work(ledger)
                taken.append(time.perf_counter() - started)
        few, many = (statistics.median(taken) * 1000 for taken in times.values())
        print(f"{title}: {few:.1f} ms at 100, {many:.1f} ms at {total:,}; ratio {many / few:.2f}")
        held = held and many <= 2 * few
    started = time.perf_counter()
    problems = audit(large).problems
    print(f"verify: {len(problems)} problems, {time.perf_counter() - started:.1f} s")
    return held and not problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--records", type=int, default=100_000, help="0 skips the timing")
    parser.add_argument("--disk", help="a small file system to fill; else a file-size limit")
    parser.add_argument("--ledgers", nargs="+", default=[], help="up to 3 empty ones; else SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        places = [*options.ledgers, *(Path(folder, f"{number}.db") for number in range(3))]
        killed, small, large = (Ledger(parse_address(place)) for place in places[:3])
        held = [
            kills(killed, options.kills),
            full_disk(options.disk, None if options.disk else FILE_LIMIT),
            not options.records or scale(small, large, options.records),
        ]
    sys.exit(0 if all(held) else "A target was missed.")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # or a fork would print what was buffered again
    main()
