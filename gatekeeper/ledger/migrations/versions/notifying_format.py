"""The third format: webhooks that are still to be sent, and browsers that are signed in."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "gatekeeper_notices",
        Column("record", BigInteger, primary_key=True, autoincrement=False),
        Column("event", Text, nullable=False),
        Column("message_id", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "gatekeeper_receivers",
        Column("key", Text, primary_key=True),
        Column("seen", BigInteger, nullable=False),
    )
    op.create_table(
        "gatekeeper_deliveries",
        Column("receiver", Text, primary_key=True),
        Column("record", BigInteger, primary_key=True, autoincrement=False),
        Column("attempts", Integer, nullable=False),
        Column("due", BigInteger, nullable=False),
    )
    op.create_table(
        "gatekeeper_sessions",
        Column("sha256", Text, primary_key=True),
        Column("token", Text, nullable=False),
        Column("expires", BigInteger, nullable=False),
    )
