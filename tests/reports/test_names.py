"""A user's text stays text."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.report import standings
from gatekeeper.report.alignment import align_cells
from gatekeeper.report.formats import render
from gatekeeper.results.verdict import Detail, Error, Identity, RuleResult, Verdict
from tests.reports.cases import FORMATS, Page, annotations, as_read, from_markdown, named, selected
from tests.selection.builders import on_folds

SHOWN = {name: name for name in ("<script>", "a|b", "::error::", "[red]", "=1+1", "a%0Ab", "{{7}}")}
SHOWN |= {"a\x1b[31m\x00b": r"a\x1b[31m\x00b", "a\n::error::b": r"a\n::error::b"}
PIECES = [*"\\`*_~$|[]()<>&#!-+=:@.1a ", "](", "&lt;", "www.", "1. ", "<b>", "http://", "<= "]


@pytest.mark.parametrize("name", SHOWN)
@pytest.mark.parametrize("format_name", FORMATS)
def test_a_name_appears_as_that_text(name, format_name):
    for what, verdict in named(name).items():
        if (what, format_name) != ("rival", "github"):  # a loser is only in the step summary
            assert SHOWN[name] in as_read(verdict, format_name), what
        if format_name != "text":
            assert not re.search(r"[\x00-\x09\x0b-\x1f]", render(verdict, format_name)), what


@pytest.mark.parametrize("name", SHOWN)
def test_a_name_does_nothing(name):
    for what, verdict in named(name).items():
        plain = named("plain")[what]
        assert json.dumps(name) in json.dumps(json.loads(render(verdict, "json")))
        assert set(Page(render(verdict, "html")).tags) == set(Page(render(plain, "html")).tags)
        ours, theirs = (from_markdown(render(each, "markdown")).tags for each in (verdict, plain))
        assert [tag for tag in ours if tag != "code"] == theirs
        levels = [[a[0] for a in annotations(render(each, "github"))] for each in (verdict, plain)]
        assert levels[0] == levels[1]


@pytest.mark.parametrize("format_name", ["text", "markdown", "junit"])
def test_no_line_of_a_log_is_a_command_even_if_indented(format_name):
    words = "::error::x " * 40
    rule = RuleResult(id="::error::", status="fail", message=words)
    verdict = Verdict(verdict="fail", rules=[rule], notes=[words], errors=[Error(message=words)])
    text = str(verdict) if format_name == "text" else render(verdict, format_name)
    assert "::error::" in text
    assert not re.search(r"(?m)^\s*::", text)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).map(str.strip))
def test_markdown_shows_any_text_exactly(text):
    def page(text):
        details = [Detail(name=text, status="fail")]
        rule = RuleResult(id=text, status="fail", message=text, details=details)
        verdict = Verdict(verdict="fail", candidate=Identity(name=text), rules=[rule], notes=[text])
        return from_markdown(render(verdict, "markdown"))

    if text:
        shown, plain = page(text), page("NAME")
        assert shown.text == plain.text.replace("NAME", text)
        assert [tag for tag in shown.tags if tag != "code"] == plain.tags


@pytest.mark.parametrize("name", ["@team", "#12", ":smile:", "https://example.com"])
def test_markdown_pings_and_links_nobody(name):
    assert f"`{name}`" in render(Verdict(verdict="fail", notes=[f"a {name} b"]), "markdown")


def test_a_name_that_reads_from_right_to_left_does_not_move_the_headline():
    models = {"candidate": Identity(name="نموذج"), "baseline": Identity(name="قديم")}
    verdict = Verdict(verdict="fail", rules=[RuleResult(id="r", status="fail")], **models)
    said = "<b>FAIL</b> <bdi>نموذج</bdi> against <bdi>قديم</bdi>: 1 of 1 rule blocks"
    assert render(verdict, "html").count(said) == 2  # at the top, and above the signature
    for format_name in ("text", "markdown"):
        assert "نموذج\u200e against قديم\u200e: 1 of 1" in as_read(verdict, format_name)


def test_columns_line_up_in_any_script():
    rows = [["東京", "1"], ["e\u0301", "2"], ["قديم", "3"], ["north", "4"]]
    assert align_cells(rows) == ["東京   1", "e\u0301      2", "قديم\u200e   3", "north  4"]


def test_a_page_sets_commands_as_code_but_keeps_the_backticks_of_a_name():
    verdict = Verdict(verdict="fail", notes=["Run `a <b>`, or `c`."])
    assert "Run <code>a &lt;b&gt;</code>, or <code>c</code>." in render(verdict, "html")
    verdict = Verdict(verdict="fail", candidate=Identity(name="`c`"), notes=["Keep `c` as it is."])
    assert "Keep `c` as it is." in render(verdict, "html")


@pytest.mark.parametrize("format_name", ["html", "markdown"])
def test_long_names_that_differ_at_the_end_stay_apart_in_a_table(format_name):
    details = [Detail(name="long " * 60 + end, status="fail") for end in ("north", "south")]
    verdict = Verdict(verdict="fail", rules=[RuleResult(id="r", status="fail", details=details)])
    assert re.findall("north|south", as_read(verdict, format_name))[-2:] == ["north", "south"]


@pytest.mark.parametrize("form", ["{}" + "x" * 60, "x" * 60 + "{}", "x" * 30 + "{}" + "x" * 30])
def test_long_values_of_a_parameter_stay_apart(form):
    rivals = [on_folds(each, [0.7, 0.8, 0.9], params={"p": form.format(each)}) for each in "ab"]
    found = selected(rivals, {"optimize": {"metric": "accuracy", "split": "folds", "min": 0}})
    heading, first, second = (row[-1] for row in standings.cells(found))
    assert heading == "p" and first != second
