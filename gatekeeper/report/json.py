"""The verdict as one strict JSON document."""

from gatekeeper.results.verdict import Verdict


def render(verdict: Verdict) -> str:
    return verdict.model_dump_json(indent=2)
