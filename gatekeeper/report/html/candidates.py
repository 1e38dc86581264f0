"""The pictures of a selection."""

from collections.abc import Iterator

from gatekeeper.common.formatting import figure
from gatekeeper.report.html.intervals import Estimate, forest
from gatekeeper.report.html.parameters import draw_parameters
from gatekeeper.report.html.plot import Axis, Figure
from gatekeeper.report.standings import has_same_score
from gatekeeper.results.selection import Selection, Standing

_MOST_ROWS = 25


def draw_selection(selection: Selection) -> Iterator[Figure]:
    if len(selection.candidates) > 1:
        yield from draw_parameters(selection)
        yield from _critical_difference(selection)
        yield from _leads(selection)


def _look(standing: Standing) -> str:
    return "leader" if standing.rank == 1 else "eligible" if standing.eligible else "dropped"


def _critical_difference(selection: Selection) -> Iterator[Figure]:
    looks = {each.name: _look(each) for each in selection.candidates}
    for test in selection.omnibus:
        critical = test.figures.get("critical_difference")
        ranks = test.candidates.get("mean_rank", {})
        best = sorted((rank, name) for name, rank in ranks.items() if rank is not None)
        if critical is None or not best:
            continue
        estimates = [
            Estimate(name, looks[name], rank, (rank - critical / 2, rank + critical / 2))
            for rank, name in best[:_MOST_ROWS]
        ]
        caption = (
            f"Lower is better. Each bar is one critical difference long, "
            f"{figure(critical, digits=3)}. Two candidates differ where their bars do not overlap."
            f"{_only_best(len(best))}"
        )
        plot = forest(estimates, Axis(f"mean rank by {test.metric}"), "")
        yield plot.figure("Critical difference", caption)


def _leads(selection: Selection) -> Iterator[Figure]:
    """Draw how much better the leader is than each other candidate, whichever way is better."""
    ranking, estimates = selection.criteria[0], []
    sign = -1 if ranking.better == "lower" else 1
    for each in selection.candidates:
        if each.lead is None or each.lead.difference is None:
            continue
        if has_same_score(each, selection.candidates[0]):
            estimates.append(Estimate(f"{each.name} (tied)", _look(each), 0, None, [0]))
        else:
            ends = each.lead.difference_interval
            interval = ends and (sign * ends[0], sign * ends[1])
            lead = sign * each.lead.difference
            estimates.append(Estimate(each.name, _look(each), lead, interval, [0]))
    if estimates:
        order = "leader - candidate" if sign > 0 else "candidate - leader"
        axis = Axis(f"{order}, in {ranking.metric}", ranking.unit)
        caption = (
            "The further right, the better the leader is than that candidate. The intervals are "
            f"not adjusted for their number.{_only_best(len(estimates))}"
        )
        yield forest(estimates[:_MOST_ROWS], axis, "no lead").figure("The leader's lead", caption)


def _only_best(count: int) -> str:
    return f" The best {_MOST_ROWS} of {count:,} are drawn." if count > _MOST_ROWS else ""
