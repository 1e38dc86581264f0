"""The keys of a manifest, and the short forms in which they may be written."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from gatekeeper.api import FeatureType
from gatekeeper.common.errors import quote
from gatekeeper.common.source import (
    SOURCE_KEYS,
    is_source_mapping,
)
from gatekeeper.documents.fields import (
    SOURCE_SCHEMA,
    File,
    Files,
    Name,
    Names,
    Number,
    Section,
    TableKey,
)
from gatekeeper.policy.endpoints import Url
from gatekeeper.policy.schema import ABOUT, Count, OutputColumns


def _by_split(raw: object) -> object:
    return raw if isinstance(raw, Mapping) and not is_source_mapping(raw) else {"test": raw}


Predictions = Annotated[
    dict[Name, TableKey],
    BeforeValidator(_by_split, json_schema_input_type=TableKey | dict[str, TableKey]),
]


class Log(Section):
    """A table of scores, and its own name for each column that the gate looks for."""

    path: TableKey
    columns: dict[Name, Name] = Field(default_factory=dict)


def _log(raw: object) -> object:
    if not isinstance(raw, Mapping):
        return {"path": raw}
    source = {key: value for key, value in raw.items() if key in SOURCE_KEYS}
    if source.keys() <= {"path"}:
        return raw
    return {key: value for key, value in raw.items() if key not in source} | {"path": source}


_LOG_SCHEMA = SOURCE_SCHEMA | {
    "properties": SOURCE_SCHEMA["properties"]
    | {"path": SOURCE_SCHEMA, "columns": {"type": "object", "description": "Its own column names."}}
}
LogSource = Annotated[Log, BeforeValidator(_log), WithJsonSchema(_LOG_SCHEMA)]


class ModelKeys(Section):
    """The model itself, for the gate to run."""

    path: File | None = None
    python: Name | None = None
    url: Url | None = Field(None, description="The address of a served model.")
    protocol: Name | None = Field(None, description="What its server speaks: kserve or mlflow.")
    runner: Name | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    features: Names | None = None
    types: dict[Name, FeatureType] = Field(default_factory=dict)
    input: Literal["numpy", "pandas", "polars"] | None = None
    files: Files | None = None
    batch_size: Count | None = None
    _script: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _has_one_source(self, info: ValidationInfo) -> Self:
        if [self.path, self.python, self.url].count(None) != 2:
            raise ValueError(
                "needs exactly one of 'path' (a saved model), 'python' (a function that loads "
                "one) and 'url' (a served one)."
            )
        if (self.url is None) != (self.protocol is None):
            raise ValueError("needs 'url' and 'protocol' together. A protocol is kserve or mlflow.")
        if self.url and (self.runner or self.files):
            raise ValueError("has a 'url', so 'runner' and 'files' do not apply. Remove them.")
        if self.python is not None:
            source, _, function = self.python.rpartition(":")
            if not source or not function.isidentifier():
                raise ValueError(f"needs 'python' as FILE.py:FUNCTION, not {quote(self.python)}.")
            if source.endswith(".py"):
                self._script = (info.context or {}).get("folder", Path()) / source
        return self

    @property
    def file(self) -> Path | None:
        """None if the model is served, or if `python` names a module and not a file."""
        return self.path or self._script


def _model(raw: object) -> object:
    if not isinstance(raw, Mapping):
        if str(raw).startswith(("http://", "https://")):
            return {"url": raw}
        return {"python" if ".py:" in str(raw) else "path": raw}
    return raw


ModelSource = Annotated[ModelKeys, BeforeValidator(_model, json_schema_input_type=str | ModelKeys)]


def _tags(raw: object) -> object:
    """Read a list of tags, or one tag, as names with no value."""
    if isinstance(raw, Mapping):
        return raw
    listed = raw if isinstance(raw, list | tuple) else [raw]
    if any(isinstance(each, Mapping | list | tuple) for each in listed):
        raise ValueError("must be a list of names, or map each name to a value.")
    return dict.fromkeys(listed)


Text = Annotated[Name, Field(max_length=10_000)]
Tags = Annotated[
    dict[Name, Text | None],
    Field(max_length=100),
    BeforeValidator(_tags, json_schema_input_type=Name | list[Name] | dict[str, Name | None]),
]


class Manifest(Section):
    name: Name
    version: Name | None = None
    predictions: Predictions = Field(default_factory=dict)
    columns: OutputColumns = Field(default_factory=OutputColumns)
    threshold: Number | None = None
    classes: Names | None = None
    run: Name | None = Field(
        None, description="Of a file with several prompts or models, the number of this one."
    )
    model: ModelSource | None = None
    metrics: Any = None
    params: dict[str, Any] = Field(default_factory=dict)
    folds: LogSource | None = None
    history: LogSource | None = None
    owner: Text | None = Field(None, description="The person or team that answers for the model.")
    description: Text | None = Field(None, description="What the model is.")
    intended_use: Text | None = Field(None, description="What it may be used for, and what not.")
    tags: Tags | None = Field(None, description="Labels, as a list or as names with values.")

    @property
    def about(self) -> dict[str, Any]:
        """What the manifest says of the model, which the ledger keeps and no rule reads."""
        return self.model_dump(include=set(ABOUT), exclude_none=True)
