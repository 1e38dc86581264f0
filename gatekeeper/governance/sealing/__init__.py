"""Judges what others upload, on test sets whose labels they may not learn."""

from gatekeeper.governance.sealing.seal import Seal, judge_open

__all__ = ["Seal", "judge_open"]
