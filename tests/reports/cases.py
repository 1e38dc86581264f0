"""Verdicts to render, and independent readers of what is rendered."""

import re
from functools import cache
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import polars as pl
from click import unstyle
from markdown_it import MarkdownIt
from scipy.special import expit

from gatekeeper.engine.judging import judge_policy, prepare
from gatekeeper.policy.load import load_policy
from gatekeeper.report.formats import render
from gatekeeper.selection.choose import choose, load_candidates
from tests.selection.builders import on_folds

FORMATS = ("text", "markdown", "junit", "github", "html")
COMMAND = re.compile(r"::(error|warning|notice) ([^:]*)::(.*)")


def illustrated(candidate, policy, baseline=None):
    return judge_policy(prepare(candidate, load_policy(policy), baseline, illustrated=True))


def selected(candidates, policy):
    run = prepare(None, load_policy(policy), illustrated=True)
    return choose(run, load_candidates(candidates))


def drawn(verdict, kind):
    return [each for each in verdict.pictures if isinstance(each, kind)]


def scored(rows=600, skill=2.0, seed=0, **columns):
    label = np.arange(rows) % 3 == 0
    score = expit(skill * label - 1 + np.random.default_rng(seed).normal(size=rows))
    return pl.DataFrame({"id": np.arange(rows), "label": label * 1, "score": score, **columns})


@cache
def named(name):
    """Verdicts in which only a model, a slice, a class or a rival candidate has this name."""
    floor = {"task": "binary", "satisfice": [{"metric": "recall", "min": 0.99}]}
    per = {"task": "binary", "satisfice": [{"metric": "recall", "min": 0.99, "per": "part"}]}
    classes = pl.DataFrame({"label": [name, "b", "c"] * 9, "prediction": ["b", "b", "c"] * 9})
    by_class = {"task": "multiclass", "satisfice": [per["satisfice"][0] | {"per": "class"}]}
    rivals = [on_folds(n, np.linspace(0.7, top, 6)) for n, top in ((name, 0.8), ("b", 0.9))]
    return {
        "model": illustrated({"name": name, "predictions": scored()}, floor),
        "slice": illustrated(scored(part=[name] * 600), per),
        "class": illustrated(classes, by_class),
        "rival": selected(rivals, {"optimize": {"metric": "accuracy", "split": "folds", "min": 0}}),
    }


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def text(self):
        return "".join(self.texts)


def from_markdown(text):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def annotations(text):
    """The level, properties and message of each line, as GitHub's runner takes them apart."""
    found = [COMMAND.fullmatch(line).groups() for line in text.split("\n") if line]
    return [
        (level, {k: unquote(v) for k, v in (p.split("=", 1) for p in given.split(","))}, unquote(m))
        for level, given, m in found
    ]


def as_read(verdict, format_name):
    """The text that someone sees, once the format's own reader has had it."""
    text = render(verdict, format_name)
    if format_name == "junit":
        nodes = ElementTree.fromstring(text).iter()
        return "\n".join(part for n in nodes for part in (n.text or "", *n.attrib.values()))
    if format_name == "github":
        return "\n".join(message for _, _, message in annotations(text))
    if format_name == "text":
        return unstyle(render(verdict, "text"))
    return (Page if format_name == "html" else from_markdown)(text).text
