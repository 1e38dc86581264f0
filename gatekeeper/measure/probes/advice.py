"""What to do about a probe's rule. The judge's own advice is about rows, which would not help."""

from gatekeeper.common.formatting import write_limit
from gatekeeper.results.verdict import RuleResult

BEHIND, TIMED_OUT = "rate_not_kept", "timeout_under_limit"
"""Cautions that say why calls under load decided nothing."""


def add_advice(result: RuleResult, *, timed: bool) -> RuleResult:
    if result.status == "fail":
        keep = "Keep the baseline, or improve" if result.margin is not None else "Improve"
        said = [f"{keep} the model's {result.metric}."]
        if "within_noise" in result.cautions:
            said.append("The miss could be noise, and a run on a quieter machine would tell.")
    elif result.status != "inconclusive":
        return result
    elif BEHIND in result.cautions:
        said = ["Lower 'rate' under 'probes', or run the gate on a faster or quieter machine."]
    elif TIMED_OUT in result.cautions:
        said = ["Raise 'timeout' under 'probes' above the rule's limit."]
    elif timed:
        calls = f" (about {result.rows_needed:,} would settle it)" if result.rows_needed else ""
        quieter = ", or use a quieter machine" if result.value is not None else ""
        said = [f"Allow more calls{calls} with 'runs' or 'budget' under 'probes'{quieter}."]
    elif result.value is None:
        said = ["Choose another probe for this model."]
    else:
        said = ["Use a quieter machine, or loosen the rule."]
    for key, amount in (result.could_pass or {}).items():
        said.append(f"It would pass a looser rule, `{key}: {write_limit(amount, result.unit)}`.")
    return result.model_copy(update={"advice": " ".join(said)})
