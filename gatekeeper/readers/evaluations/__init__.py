"""Readers for the output of tools that evaluate language models: a module for each tool."""

from gatekeeper.readers.evaluations import deepeval, inspect, lm_eval, promptfoo, stored, swe_bench

READERS = [module.READER for module in (inspect, lm_eval, promptfoo, deepeval, swe_bench, stored)]
