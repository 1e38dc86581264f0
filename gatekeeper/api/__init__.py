"""The types that plugins are written with. docs/plugins.md shows an example of each kind."""

from gatekeeper.api.arrays import Bools, Floats, Ints
from gatekeeper.api.blockwise import blocks, in_blocks
from gatekeeper.api.columns import Column, DatasetColumn, ModelColumn
from gatekeeper.api.evaluation import Attempt, Evaluation, Mark
from gatekeeper.api.forms import Confusion, Influence, Mean, Means, Quantile, Share
from gatekeeper.api.hooks import hookimpl
from gatekeeper.api.metric import Metric, Training, Undefined, Unfit
from gatekeeper.api.omnibus import OmnibusTest
from gatekeeper.api.probe import Calls, Memory, Probe, Reading, ServedModel, parse_seconds
from gatekeeper.api.protocol import Codec, ModelProtocol
from gatekeeper.api.reader import Reader
from gatekeeper.api.retrieved import Retrieved
from gatekeeper.api.rule_kind import RuleKind
from gatekeeper.api.runner import BatchForm, FeatureType, Loaded, Runner
from gatekeeper.api.sanity import SanityCheck
from gatekeeper.api.sorting import Ranking, ranking, sort_keys
from gatekeeper.api.stat_test import Counts, Inference, Sample, Spread, StatTest
from gatekeeper.api.store import Aliases, Fetched, Store
from gatekeeper.api.task import Task, TaskTable
from gatekeeper.api.two_sample import TwoSampleTest
from gatekeeper.common import merging

__all__ = [
    "Aliases",
    "Attempt",
    "BatchForm",
    "Bools",
    "Calls",
    "Codec",
    "Column",
    "Confusion",
    "Counts",
    "DatasetColumn",
    "Evaluation",
    "FeatureType",
    "Fetched",
    "Floats",
    "Inference",
    "Influence",
    "Ints",
    "Loaded",
    "Mark",
    "Mean",
    "Means",
    "Memory",
    "Metric",
    "ModelColumn",
    "ModelProtocol",
    "OmnibusTest",
    "Probe",
    "Quantile",
    "Ranking",
    "Reader",
    "Reading",
    "Retrieved",
    "RuleKind",
    "Runner",
    "Sample",
    "SanityCheck",
    "ServedModel",
    "Share",
    "Spread",
    "StatTest",
    "Store",
    "Task",
    "TaskTable",
    "Training",
    "TwoSampleTest",
    "Undefined",
    "Unfit",
    "blocks",
    "hookimpl",
    "in_blocks",
    "merging",
    "parse_seconds",
    "ranking",
    "sort_keys",
]
