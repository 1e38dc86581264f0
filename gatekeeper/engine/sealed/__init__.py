"""Judges what others upload, on test sets whose labels they may not learn."""

from gatekeeper.engine.sealed.seal import Seal, judge_open

__all__ = ["Seal", "judge_open"]
