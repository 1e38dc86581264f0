import math

from gatekeeper.api import Probe
from gatekeeper_builtin.probes.growth import memory_exponent, time_exponent
from gatekeeper_builtin.probes.load import error_rate, max_throughput
from gatekeeper_builtin.probes.size import model_size, peak_memory
from gatekeeper_builtin.probes.speed import cpu_time, latency, load_time, throughput

_ANY = (-math.inf, math.inf)

PROBES = [
    *(
        Probe(f"latency_p{p}", latency(p), better="lower", unit="seconds", under_load=True)
        for p in (50, 95, 99)
    ),
    Probe("error_rate", error_rate, better="lower", unit="ratio", bounds=(0, 1), under_load=True),
    Probe("max_throughput", max_throughput, better="higher", repeats=3),
    Probe("throughput", throughput, better="higher"),
    Probe("cpu_time", cpu_time, better="lower", unit="seconds"),
    Probe("load_time", load_time, better="lower", unit="seconds", repeats=7),
    Probe("peak_memory", peak_memory, better="lower", unit="bytes", repeats=3),
    Probe("model_size", model_size, better="lower", unit="bytes"),
    Probe("time_exponent", time_exponent, better="lower", bounds=_ANY, repeats=5),
    Probe("memory_exponent", memory_exponent, better="lower", bounds=_ANY, repeats=3),
]
