"""All that a plugin may import."""

from gatekeeper.api.arrays import Bools, Floats, Ints
from gatekeeper.api.blockwise import blocks, in_blocks
from gatekeeper.api.forms import Confusion, Influence, Mean, Means, Quantile, Share
from gatekeeper.api.hooks import hookimpl
from gatekeeper.api.metric import Metric, Task, Training, Undefined, Unfit
from gatekeeper.api.omnibus import OmnibusTest
from gatekeeper.api.probe import Memory, Probe, Reading, ServedModel
from gatekeeper.api.runner import BatchForm, FeatureType, Loaded, Runner
from gatekeeper.api.sanity import SanityCheck
from gatekeeper.api.sorting import Ranking, ranking
from gatekeeper.api.stat_test import Counts, Inference, Sample, Spread, StatTest
from gatekeeper.api.store import Aliases, Fetched, Store
from gatekeeper.api.two_sample import TwoSampleTest

__all__ = [
    "Aliases",
    "BatchForm",
    "Bools",
    "Confusion",
    "Counts",
    "FeatureType",
    "Fetched",
    "Floats",
    "Inference",
    "Influence",
    "Ints",
    "Loaded",
    "Mean",
    "Means",
    "Memory",
    "Metric",
    "OmnibusTest",
    "Probe",
    "Quantile",
    "Ranking",
    "Reading",
    "Runner",
    "Sample",
    "SanityCheck",
    "ServedModel",
    "Share",
    "Spread",
    "StatTest",
    "Store",
    "Task",
    "Training",
    "TwoSampleTest",
    "Undefined",
    "Unfit",
    "blocks",
    "hookimpl",
    "in_blocks",
    "ranking",
]
