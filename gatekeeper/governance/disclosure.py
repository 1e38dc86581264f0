"""Builds all that a server gives out of a record, for one viewer, from allow-lists of fields.

A stored verdict's text may quote sealed rows, so none of it is copied. The exception is what was
judged without them, which the record keeps apart, under `sealing`.
"""

import re
from typing import Any

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.formatting import figure
from gatekeeper.governance.export import list_contents
from gatekeeper.ledger import submissions
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.ledger.tokens import Holder
from gatekeeper.policy.waivers import TEST_USES
from gatekeeper.results.verdict import Figures, Receipt, Verdict

FEWEST_ROWS = 10
SUBMITTER_METRICS = ["gatekeeper_verdicts_total"]
Fields = dict[str, Any]

_RECORD = """format id time kind name version actor commit policy_name plugins model_claimed
submitted_by approved_by approves evidence repeats replaces restores rescores splits reason
compared_with action holder role revokes policies changed stage about software
approvers approvals needed rejects overrides rechecks judges decision"""
_FIGURES = " ".join([*Figures.model_fields, "distance", "psi"])
_SAID = {"pass": "meets the rule", "fail": "misses the rule", "error": "could not be judged"}
_NEXT = (
    "Tune on a dev set, with `gatekeeper check --on dev` or the policy's `open: [dev]`, since each "
    "new candidate uses a try. A reader or an approver can see which rule blocked it."
)


def disclose_record(holder: Holder, reader: LedgerReader, record: LedgerRecord) -> LedgerRecord:
    """Return the record as `holder` may see it."""
    body = record.body
    shown = _pick(body, _RECORD + " previous" * (holder.role == "reader"))
    if "digests" in body:
        shown["digests"] = _pick(body["digests"], "model policy plugins") | {"data": None}
    if "submission" in body:
        shown["submission"] = _pick(body["submission"], "content")
    if "verdict" in body:
        verdict = disclose_verdict(holder, reader, record)
        shown["verdict"] = verdict.model_dump(mode="json", exclude={"ledger"})
    return LedgerRecord(record.hash if _sees_hash(holder, reader, record) else "", shown)


def disclose_files(holder: Holder, reader: LedgerReader, promotion: LedgerRecord) -> Fields:
    """Return a promotion's manifest and files for an export. Raises if `holder` may have none.

    A champion's predictions are close to the sealed labels, so they go only to those who may see
    figures. The tables of a local promotion may hold the labels themselves, so they go to nobody.
    """
    sealing = reader.linked(promotion["evidence"]).body.get("sealing", {})
    if holder.role == "submitter" and not sealing.get("figures"):
        cause = (
            "A champion's files reveal information about the sealed test set. Export it with a "
            "reader's token."
        )
        raise GatekeeperError(cause, code="sealed")
    contents = list_contents(promotion)
    if "policy_name" in promotion.body:
        return contents
    if "model" not in promotion["manifest"]:
        raise GatekeeperError(
            "A local run promoted this champion, and its tables may hold labels, so the server "
            "does not give them out. Export it with --ledger.",
            code="sealed",
        )
    manifest = _pick(
        promotion["manifest"],
        "name version model columns threshold classes params owner description intended_use tags",
    )
    files = {name: sha for name, sha in promotion["files"].items() if name.startswith("model/")}
    return contents | {"manifest": manifest, "files": files}


def disclose_receipt(holder: Holder, reader: LedgerReader, receipt: Receipt) -> Verdict:
    """Return the answer to a submission or an approval, which `receipt` finds in the ledger."""
    record = reader.linked(receipt.id)
    if not _sees_hash(holder, reader, record):
        receipt = receipt.model_copy(update={"hash": ""})
    return disclose_verdict(holder, reader, record).model_copy(update={"ledger": receipt})


def disclose_verdict(holder: Holder, reader: LedgerReader, record: LedgerRecord) -> Verdict:
    if "repeats" in record.body:
        record = reader.linked(record["repeats"])
    stored, sealing = record["verdict"], record.body.get("sealing", {})
    if sealing.get("read") is False:
        return Verdict.model_validate(stored)
    shown = _pick(stored, "candidate baseline confidence allowed weakened")
    shown |= _pick(sealing.get("open") or {}, "rules notes inputs")
    opened = {rule["id"]: rule for rule in shown.get("rules", ())}
    served, trusted = "policy_name" in record.body, _sees_figures(holder, reader, record)
    uses = [
        _pick(use, "split position count risk try_number")
        | {key: use[key] if served and trusted else "" for key in ("test_set", "candidate")}
        for use in stored["test_uses"]
    ]
    level = f"{(stored['confidence'] or 0) * 100:.7g}%"
    tries = [
        f"This is try {use['try_number']:,} on the {use['split']} set, judged at {level}. A fresh "
        f"test set would allow {record['policy']['settings']['confidence'] * 100:g}%."
        for use in uses
        if use.get("try_number")
        and "policy" in record.body
        and stored["confidence"] != record["policy"]["settings"]["confidence"]
    ]
    notices = record.body.get("notices", ())  # of holds and approvals, and never of the rows
    shown |= {"test_uses": uses, "notes": [*shown.get("notes", ()), *tries, *notices]}
    if stored["verdict"] == "pass":
        shown |= _pick(stored, "predictions")
    if trusted:
        rules = [opened.pop(r["id"], None) or _build_rule(r, record) for r in stored["rules"]]
        said = (
            "It could not be judged ({}). The cause is in the ledger: `gatekeeper show --ledger "
            "URL`."
        )
        codes = dict.fromkeys(error.get("code") for error in stored["errors"])
        shown["errors"] = [{"code": code, "message": said.format(code)} for code in codes]
        outcome = stored["verdict"]
    else:
        outcome = "pass" if stored["verdict"] == "pass" else "fail"
        said = "The server's datasets are sealed, so a submitter learns only pass or fail."
        rules = [
            {
                "id": "sealed",
                "kind": "sealed",
                "status": outcome,
                "message": said,
                "requirement": "every rule",
            }
        ]
        rules[0]["advice"] = None if outcome == "pass" else _NEXT
        spent = (r for r in stored["rules"] if (r["id"], r["status"]) == (TEST_USES, "fail"))
        advice = {"advice": "Ask whoever runs the server for a fresh test set."}
        rules += [_build_rule(rule, record) | advice for rule in spent]
    return Verdict.model_validate(shown | {"verdict": outcome, "rules": [*rules, *opened.values()]})


def _sees_figures(holder: Holder, reader: LedgerReader, record: LedgerRecord) -> bool:
    if record.body.get("sealing", {}).get("figures"):
        return True
    who = holder.describe()
    if holder.role == "submitter" or submissions.rests_on_own_rescore(reader, record, who):
        return False
    return "submission" not in record.body or not submissions.is_own(reader, record, who)


def _sees_hash(holder: Holder, reader: LedgerReader, record: LedgerRecord) -> bool:
    """Say whether the holder may see a record's hash.

    A hash covers every figure recorded so far, so it could confirm a guess at them.
    """
    return holder.role != "submitter" and _sees_figures(holder, reader, record)


def _build_rule(rule: Fields, record: LedgerRecord) -> Fields:
    """Return a rule's aggregates, without any slice of under `FEWEST_ROWS` rows."""
    shown = _pick(rule, "id kind status severity metric split waiver")
    said = [f"It {_SAID.get(rule['status'], 'is ' + rule['status'])}."]
    # A local run may have read the sealed datasets, but a canary reads only live rows.
    if "policy_name" not in record.body and record["kind"] != "canary":
        return shown | {"message": f"{said[0]} A local run recorded it, so it has no figures here."}
    keys = record.body.get("policy", {}).get("rules", {}).get(rule["id"]) or {}
    if keys.get("evidence") == "unrefuted" and rule["status"] == "pass":
        shown["cautions"] = ["unrefuted"]
        said = ["It passes because no miss is proven, which does not show that it meets the rule."]
    by_class = "class" in keys.get("per", ())
    # Older records have no `class_rows`, so the rare classes are also hidden by name.
    rare = record.body.get("sealing", {}).get("rare_classes", []) if by_class else []
    names = re.compile(f"(^|=|: )({'|'.join(map(re.escape, rare)) or '(?!)'})($|, )")
    large = [each for each in rule["details"] if _is_large(each) and not names.search(each["name"])]
    shown |= _pick(rule, "unit min max compared_with split_rows holdout_share")
    # The headroom of a gap or a ratio depends on another slice, which may be a hidden one.
    own = "" if keys.get("max_gap") or keys.get("min_ratio") or not keys else "headroom"
    shown["details"] = [_pick(each, f"name status class_rows {own} {_FIGURES}") for each in large]
    if hidden := len(rule["details"]) - len(large):
        said.append(f"Slices of under {FEWEST_ROWS} rows are not shown: {hidden:,}.")
    # A sliced rule has the figures of its closest slice, which may be a hidden one.
    same = "value interval difference"
    if _is_large(rule) and (not hidden or _pick(rule, same) in [_pick(d, same) for d in large]):
        shown |= _pick(rule, f"{_FIGURES} could_pass")
    # Of the stored words, only the margin's sign is taken. A margin always comes first in them.
    side = re.search("[<>]=?", rule.get("requirement", ""))
    signs = {"margin": f"diff {side[0] if side else 'beyond'}", "min": ">=", "max": "<="}
    limits = [(sign, shown[key]) for key, sign in signs.items() if shown.get(key) is not None]
    needs = ", ".join(f"{sign} {figure(limit, rule['unit'])}" for sign, limit in limits)
    return shown | {"requirement": needs, "message": " ".join(said)}


def _is_large(figures: Fields) -> bool:
    sizes = figures["rows"], figures.get("class_rows")
    return all(size is None or size >= FEWEST_ROWS for size in sizes)


def _pick(fields: Fields, allowed: str) -> Fields:
    """Return the fields whose names are among the words of `allowed`."""
    return {key: fields[key] for key in allowed.split() if key in fields}
