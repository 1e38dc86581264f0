"""The worker: it loads one model and answers the gate's requests, one at a time."""

import ctypes
import faulthandler
import os
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter, process_time
from types import ModuleType
from typing import Any

import numpy as np

from gatekeeper.api import BatchForm, Loaded, Runner, Unfit
from gatekeeper.common.formatting import count_noun
from gatekeeper.models.process import wire
from gatekeeper.models.process.batches import batches
from gatekeeper.models.process.outputs import Misshapen, collect_columns, sendable
from gatekeeper.registry import RUNNERS, Plugin, Registry

Reply = dict[str, Any]

_PACKAGES = {"sklearn": "scikit-learn", "PIL": "pillow", "cv2": "opencv-python", "yaml": "pyyaml"}


class Worker:
    """Each public method is a request."""

    runner: Runner | None = None
    model: Loaded
    form: BatchForm
    staged: list[Any]
    batch_size: int

    def greet(self, plugin: Plugin, file: Path | None, runner: str, path: list[str]) -> Reply:
        sys.path[:] = path
        registry = Registry(only=plugin)
        registry.load_files([file] if file else [])
        self.runner = registry.find(RUNNERS, runner).item
        return {"pid": os.getpid()}

    def load(self, offers: dict[str, Any], options: dict[str, Any], folders: list[str]) -> Reply:
        assert self.runner is not None
        # A script, or a pickle of the user's own classes, imports its neighbours.
        sys.path[:0] = folders
        start = perf_counter()
        loaded = self.runner.call(offers.__getitem__, options)
        seconds = perf_counter() - start
        self.model = model = loaded if isinstance(loaded, Loaded) else Loaded(loaded)
        if not callable(model.predict):
            found = type(model.predict).__name__
            raise Unfit(f"it gave {found}, not a function from a batch to predictions.")
        self.form = model.input or offers["input"] or "numpy"
        return {
            "seconds": seconds,
            "notes": [str(note) for note in model.notes],
            "form": self.form,
            "features": None if model.features is None else [str(f) for f in model.features],
            "width": None if model.width is None else int(model.width),
            "types": dict(model.types) if isinstance(model.types, Mapping) else model.types,
        }

    def stage(self, rows: Any, batch_size: int, count: int) -> Reply:
        prepare = self.model.prepare or (lambda batch: batch)
        self.staged = [prepare(batch) for batch in batches(rows, self.form, count)]
        self.batch_size = batch_size
        return {}

    def predict(self, rows: Any, batch_size: int) -> Reply:
        self.stage(rows, batch_size, 1)
        start = perf_counter()
        returned = (self.model.outputs or self.model.predict)(self.staged.pop())
        seconds = perf_counter() - start
        columns, classes = collect_columns(returned, batch_size, self.model.classes)
        sent = {name: sendable(array) for name, array in columns.items()}
        return {"columns": sent, "classes": classes, "seconds": seconds}

    def call(self, core: int | None = None) -> Reply:
        """Time a call on each staged batch, starting on `core` if one is given."""
        if core is not None and sys.platform == "linux":
            allowed = os.sched_getaffinity(0)
            if core in allowed:
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)
        predict, times = self.model.predict, np.empty((2, len(self.staged)))
        for at, batch in enumerate(self.staged):
            cpu_start = process_time()
            start = perf_counter()
            returned = predict(batch)
            end = perf_counter()
            times[:, at] = end - start, process_time() - cpu_start
            if returned is not None:
                collect_columns(returned, self.batch_size, None)
            del returned  # or freeing it would be timed as part of the next call
        core = ctypes.CDLL(None).sched_getcpu() if sys.platform == "linux" else None
        return {"times": times, "core": core}

    def attempt(self) -> Reply:
        """Time a call on the staged batch, and report an exception as a failed call."""
        start = perf_counter()
        try:
            return {"seconds": float(self.call()["times"][0, 0]), "failure": None}
        except Misshapen:
            raise
        except Exception as error:
            return {"seconds": perf_counter() - start, "failure": f"it raised {_described(error)}."}

    def trim(self) -> Reply:
        """Give freed memory back, so that the next call cannot hide in what the last one left."""
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        return {}

    def usage(self) -> Reply:
        """Return the kernel's record of the peak size of this process and any ended child."""
        unit = 1 if sys.platform == "darwin" else 1024
        whose = {"own": resource.RUSAGE_SELF, "ended": resource.RUSAGE_CHILDREN}
        return {name: resource.getrusage(who).ru_maxrss * unit for name, who in whose.items()}

    def _answer(self, name: str, arguments: dict[str, Any]) -> Reply:
        try:
            reply: Reply = getattr(self, name)(**arguments)
        except Misshapen as what:
            cause = f"it returned {what} for a batch of {count_noun(self.batch_size, 'row')}."
            return {"error": f"{cause} Return one prediction, or one list of scores, for each row."}
        except Unfit as error:
            return {"error": str(error), "code": error.code}
        except BaseException as error:
            cause = f"it raised {_described(error)}.{self._fix(error)}"
            if name != "load":
                return {"error": cause}
            if _lacks_code(error):
                return {"error": cause, "code": "missing_library"}
            fix = "If its file is damaged or incomplete, save or copy it again."
            return {"error": f"{cause} {fix}", "code": wire.UNLOADABLE}
        return reply

    def _fix(self, error: BaseException) -> str:
        if not isinstance(error, ModuleNotFoundError) or not error.name or "." in error.name:
            return ""
        packages = {**_PACKAGES, **(self.runner.extras if self.runner else {})}
        return f" Install it beside the gate: pip install '{packages.get(error.name, error.name)}'"


def serve(descriptor: int, stack: int) -> None:
    for each in (descriptor, stack):
        os.set_inheritable(each, False)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGUSR1, stack, all_threads=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # if memory runs out, the kernel should end the model and not the gate
        Path("/proc/self/oom_score_adj").write_text("1000")
    channel, worker = socket.socket(fileno=descriptor), Worker()
    with suppress(EOFError, OSError):
        while True:
            request = wire.read_request(lambda size: wire.receive_exactly(size, channel.recv_into))
            for part in wire.reply_parts(worker._answer(*request)):
                channel.sendall(part)


def _lacks_code(error: BaseException) -> bool:
    """Say whether loading failed for want of a library, or of a class that a pickle names."""
    if isinstance(error, AttributeError):
        return isinstance(error.obj, ModuleType) or "Can't get attribute" in str(error)
    return isinstance(error, ImportError)


def _described(error: BaseException) -> str:
    """Return the exception, and the last line of the user's own code that it passed through."""
    ours = str(Path(__file__).parents[2])
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((ours + os.sep, "<", str(Path(os.__file__).parent)))
        and not {"site-packages", "gatekeeper_builtin"} & set(Path(frame.filename).parts)
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    said = " ".join(str(error)[:600].split()).removesuffix(".")
    return f"{type(error).__name__}{': ' if said else ''}{said}{place}"
