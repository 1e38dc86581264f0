"""Settings that make a short-lived process faster. They would be rude in anyone else's."""

import importlib.util
import os
import sys

from gatekeeper.common import memory

# Importing SciPy touches every part of NumPy, and these take a twelfth of a small run. They are
# loaded when something first uses them.
_UNUSED = ("f2py", "testing", "polynomial", "fft", "char", "ctypeslib")


def tune() -> None:
    """Call it before NumPy is imported, and before any thread starts."""
    memory.keep_freed()
    # Idle BLAS threads otherwise spin for a tenth of a second, on the cores that polars needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Looking for pydantic's plugins reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    import numpy

    for name in _UNUSED:
        spec = None if f"numpy.{name}" in sys.modules else importlib.util.find_spec(f"numpy.{name}")
        if spec is not None and spec.loader is not None:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
