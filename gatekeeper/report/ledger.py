"""The ledger's answers as text. Loads no database library, since a server's client shows them."""

from typing import Any

from gatekeeper.common.formatting import count_noun
from gatekeeper.report import text
from gatekeeper.report.summary import visible
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Verdict

_View = dict[str, Any]
_MOST_PROBLEMS = 20


def history_text(answer: _View) -> str:
    champion = answer["champion"]
    top = f"{answer['name']} has no champion."
    if champion:
        top = f"The champion is {_who(champion)}, by promotion {champion['id']}."
    rows: list[list[object]] = [["id", "time (UTC)", "kind", "version", "by", "what"]]
    for each in answer["records"]:
        when, version = _minute(each["time"]), each["version"] or ""
        rows.append([each["id"], when, each["kind"], version, each["actor"], what(each)])
    more = ["There are earlier records. Raise --limit to see them."] if answer["more"] else []
    return "\n\n".join([text.wrap_text(top), _columns(rows), *more])


def record_text(answer: _View) -> str:
    facts = {
        "what": what(answer) if answer["kind"] != "verdict" else None,
        "time": answer["time"],
        "by": answer["actor"],
        "commit": answer["commit"],
        "under": answer.get("policy_name") if answer["kind"] == "verdict" else None,
        "approves": answer.get("approves") and f"{answer['approves']}, by {answer['submitted_by']}",
    }
    digests = dict(answer.get("digests", {}))
    if answer.get("model_claimed"):
        digests["model"] += " (claimed)"
    listed = [*facts.items(), *digests.items(), ("hash", answer["hash"])]
    link = {"verdict": "on", "promotion": "of", "rollback": "to", "rescore": "of"}.get(
        answer["kind"]
    )
    subject = f" {link} {_who(answer)}" if link else ""
    top = text.wrap_text(f"Record {answer['id']}: {answer['kind']}{subject}")
    lines = [f"{key:<8} {visible(value)}" for key, value in listed if value]
    verdict = [text.render(load_verdict(answer["verdict"]))] if "verdict" in answer else []
    return "\n\n".join([top, "\n".join(lines), *verdict])


def waiting_text(answer: _View) -> str:
    rows: list[list[object]] = [["id", "time (UTC)", "candidate", "by", "what"]]
    for each in answer["records"]:
        rows.append([each["id"], _minute(each["time"]), _who(each), each["actor"], what(each)])
    more = ["There are earlier ones. Raise --limit to see them."] if answer["more"] else []
    return "\n\n".join([_columns(rows), *more]) if rows[1:] else "Nothing awaits approval."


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


def what(record: _View) -> str:
    """Return what a record says, in a few words.

    A verdict must be in the brief form of a listing.
    """
    if record["kind"] == "token":
        return f"{record['action']} for {record['holder']}, {record['role']}"
    if record["kind"] == "reload":
        changed = ", ".join(record["changed"])
        return f"{record['action']} with {f'changes to {changed}' if changed else 'no change'}"
    if record["kind"] == "rollback":
        return f"to promotion {record['restores']}: {record['reason']}"
    under = f" under {record['policy_name']}" if "policy_name" in record else ""
    if record["kind"] == "rescore":
        return f"of promotion {record['rescores']} on {', '.join(record['splits'])}{under}"
    if record["kind"] == "promotion":
        whose = f", submitted by {record['submitted_by']}" if "submitted_by" in record else ""
        return f"on verdict {record['evidence']}{under}{whose}"
    return f"{record['verdict']}{under}" + "".join(f", {rule} waived" for rule in record["waived"])


def _columns(rows: list[list[object]]) -> str:
    cells = [[visible(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _minute(time: str | None) -> str:
    return (time or "")[:16].replace("T", " ")
