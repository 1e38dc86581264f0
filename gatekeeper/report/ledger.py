"""The ledger's answers as text. Loads no database library, since a server's client shows them."""

from typing import Any

from gatekeeper.common.formatting import count_noun
from gatekeeper.report import text
from gatekeeper.report.alignment import align_cells
from gatekeeper.report.summary import visible
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict

_View = dict[str, Any]
_MOST_PROBLEMS = 20
_HELD = {"rollback": "rolled back", "rejection": "rejected"}


def history_text(answer: _View) -> str:
    said = [
        f"The champion{_in_stage(each)} is {_who(each)}, by promotion {each['id']}."
        for each in answer["champions"]
    ]
    top = "\n".join(map(text.wrap_text, said or [f"{answer['name']} has no champion."]))
    rows: list[list[object]] = [["id", "time (UTC)", "kind", "version", "by", "what"]]
    for each in answer["records"]:
        when, version = _minute(each["time"]), each["version"] or ""
        rows.append([each["id"], when, each["kind"], version, each["actor"], what(each)])
    more = ["There are earlier records. Raise --limit to see them."] if answer["more"] else []
    return "\n\n".join([top, _columns(rows), *more])


def record_text(answer: _View) -> str:
    facts = {
        "what": what(answer) if answer["kind"] != "verdict" else None,
        "time": answer["time"],
        "by": answer["actor"],
        "commit": answer["commit"],
        "stage": answer.get("stage"),
        "alias": answer["kind"] == "rollback" and ", ".join(answer.get("aliases", ())),
        "under": answer.get("policy_name") if answer["kind"] == "verdict" else None,
        "approves": answer.get("approves") and f"{answer['approves']}, by {answer['submitted_by']}",
    }
    digests = dict(answer.get("digests", {}))
    if answer.get("model_claimed"):
        digests["model"] += " (claimed)"
    listed = [*facts.items(), *digests.items(), ("hash", answer["hash"])]
    link = answer["name"] and {"verdict": "on", "rollback": "to"}.get(answer["kind"], "of")
    subject = f" {link} {_who(answer)}" if link else ""
    top = text.wrap_text(f"Record {answer['id']}: {answer['kind']}{subject}")
    lines = [f"{key:<8} {visible(value)}" for key, value in listed if value]
    verdict = [text.render(load_verdict(answer["verdict"]))] if "verdict" in answer else []
    return "\n\n".join([top, "\n".join(lines), *verdict])


def waiting_text(answer: _View) -> str:
    rows: list[list[object]] = [["id", "time (UTC)", "candidate", "by", "what"]]
    for each in answer["records"]:
        said = "; ".join([what(each), *describe_place(each)])
        rows.append([each["id"], _minute(each["time"]), _who(each), each["actor"], said])
    more = ["There are earlier ones. Raise --limit to see them."] if answer["more"] else []
    return "\n\n".join([_columns(rows), *more]) if rows[1:] else "Nothing awaits approval."


def describe_place(record: _View) -> list[str]:
    """Return what an approver should know of a waiting submission, in a few words each."""
    said = ["to be judged again: the champion has changed"] if record["stale"] else []
    if hold := record["hold"]:
        said.append(f"{_HELD[hold['kind']]} by record {hold['id']}: {hold['reason']}")
    if record["approvers"]:
        said.append(f"approved so far by {', '.join(record['approvers'])}")
    return said


def describe_hold(hold: _View) -> str:
    """Return a sentence on the rollback or rejection that stands against a model."""
    reason = hold["reason"].rstrip(". ")
    return (
        f"This model was {_HELD[hold['kind']]}{_in_stage(hold)} by {hold['actor']} on "
        f'{_minute(hold["time"])} UTC (record {hold["id"]}), for the reason "{reason}".'
    )


def models_text(answer: _View) -> str:
    rows: list[list[object]] = [["name", "stage", "champion", "promotion", "time (UTC)", "owner"]]
    for model in answer["models"]:
        for each in model["champions"]:
            version, owner = each["version"] or "unversioned", each.get("about", {}).get("owner")
            cells = [each.get("stage") or "", version, each["id"], _minute(each["time"])]
            rows.append([model["name"], *cells, owner or ""])
        if not model["champions"]:
            rows.append([model["name"], "", "none", "", "", ""])
    return _columns(rows) if rows[1:] else "There are no models."


def export_text(answer: _View) -> str:
    files = count_noun(len(answer["files"]), "file")
    return text.wrap_text(
        f"Exported {_who(answer)}{_in_stage(answer)} (promotion {answer['promotion']}): "
        f"{answer['manifest']} and {files}, checked against the ledger's digests."
    )


def dossier_text(answer: _View) -> str:
    rows: list[list[object]] = [
        ["version", "stage", "from (UTC)", "until", "approved by", "waived"]
    ]
    for each in answer["champions"]:
        times = _minute(each["since"]), _minute(each["until"]) or "now"
        people, waived = each["approved_by"], [waiver["rule"] for waiver in each["waived"]]
        cells = [*times, ", ".join(people), ", ".join(waived)]
        rows.append([each["version"] or "unversioned", each["stage"] or "", *cells])
    chain = {True: "intact", False: "BROKEN", None: "not verified for a submitter"}
    lines = [f"chain  {chain[answer['intact']]}", f"head   {answer['head'] or 'not shown'}"]
    lines += [text.wrap_text(problem, "  ") for problem in answer["problems"][:_MOST_PROBLEMS]]
    table = _columns(rows) if rows[1:] else "No version has been promoted."
    return "\n\n".join([table, "\n".join(lines)])


def tokens_text(answer: _View) -> str:
    rows: list[list[object]] = [["id", "name", "role", "created (UTC)", "revoked (UTC)"]]
    for each in answer["tokens"]:
        times = map(_minute, (each["created"], each["revoked"]))
        rows.append([each["id"], each["name"], each["role"], *times])
    return _columns(rows) if answer["tokens"] else "There are no tokens."


def load_verdict(stored: _View) -> Verdict:
    return (Selection if "candidates" in stored else Verdict).model_validate(stored)


def audit_text(answer: _View) -> str:
    files = count_noun(answer["files"], "stored file")
    size = f"{count_noun(answer['records'], 'record')} and {files}"
    if answer["ok"]:
        return f"INTACT  {size}\nhead    {answer['head']}"
    problems = answer["problems"]
    lines = [f"BROKEN  {count_noun(len(problems), 'problem')} in {size}"]
    lines += [text.wrap_text(problem, "  ") for problem in problems[:_MOST_PROBLEMS]]
    return "\n".join(lines + ["  --format json lists them all."] * (len(problems) > _MOST_PROBLEMS))


def _who(record: _View) -> str:
    return " ".join(filter(None, (record["name"], record["version"]))) or "no candidate"


def _in_stage(record: _View) -> str:
    return f" in {record['stage']}" if record.get("stage") else ""


def what(record: _View) -> str:
    """Return what a record says, in a few words.

    A verdict must be in the brief form of a listing.
    """
    if record["kind"] == "token":
        return f"{record['action']} for {record['holder']}, {record['role']}"
    if record["kind"] == "reload":
        changed = ", ".join(record["changed"])
        return f"{record['action']} with {f'changes to {changed}' if changed else 'no change'}"
    why = f", overriding record {record['overrides']}" if record.get("overrides") else ""
    why += f": {record['reason']}" if record.get("reason") else ""
    if record["kind"] == "rollback":
        return f"to promotion {record['restores']}{_in_stage(record)}{why}"
    under = _in_stage(record) + (
        f" under {record['policy_name']}" if "policy_name" in record else ""
    )
    if record["kind"] == "rejection":
        return f"of verdict {record['rejects']}{under}{why}"
    if record["kind"] == "approval":
        return f"on verdict {record['evidence']}{under}, {record['needed']} more needed{why}"
    if record["kind"] == "canary":
        judged = f" of promotion {record['judges']}" if record["judges"] else ""
        return f"{record['decision']} on live rows{judged}{under}"
    if "rechecks" in record:
        under += f", rechecking promotion {record['rechecks']}"
    if record["kind"] == "rescore":
        return f"of promotion {record['rescores']} on {', '.join(record['splits'])}{under}"
    if record["kind"] == "promotion":
        whose = f", submitted by {record['submitted_by']}" if "submitted_by" in record else ""
        return f"on verdict {record['evidence']}{under}{whose}{why}"
    missed = [f"{rule} waived" for rule in record["waived"]]
    missed += [f"warning from {rule}" for rule in record.get("warnings", ())]
    return ", ".join([f"{record['verdict']}{under}", *missed])


def _columns(rows: list[list[object]]) -> str:
    return "\n".join(align_cells([[visible(str(cell)) for cell in row] for row in rows]))


def _minute(time: str | None) -> str:
    return (time or "")[:16].replace("T", " ")
