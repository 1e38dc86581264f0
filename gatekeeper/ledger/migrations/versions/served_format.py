"""The second format: what a server needs beside the records."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "gatekeeper_tokens",
        Column("sha256", Text, primary_key=True),
        Column("record", BigInteger, nullable=False),
        Column("revoked", BigInteger),
    )
    op.create_table(
        "gatekeeper_submissions",
        Column("record", BigInteger, primary_key=True, autoincrement=False),
        Column("name_key", Text, nullable=False),
        Column("policy_key", Text, nullable=False),
        Column("person", Text, nullable=False),
        Column("content", Text, nullable=False),
        Column("answers", Text, nullable=False),
        Column("state", Text, nullable=False),
    )
    for suffix, column in (("name", "name_key"), ("content", "content"), ("answers", "answers")):
        index = f"gatekeeper_submissions_by_{suffix}"
        op.create_index(index, "gatekeeper_submissions", [column, "record"])
    op.create_table(
        "gatekeeper_tickets",
        Column("key", Text, primary_key=True),
        Column("content", Text, nullable=False),
        Column("receipt", Text, nullable=False),
    )
