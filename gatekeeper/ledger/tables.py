"""The tables as they are now. `migrations` makes them."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Table, Text

REVISIONS = ("0001", "0002", "0003")
"""Every format that this release knows, oldest first."""
VERSION_TABLE = "gatekeeper_version"

metadata = MetaData()

# `body` is the record. The other columns only find it, and `verify` holds them against it.
records = Table(
    "gatekeeper_records",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("name_key", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("gatekeeper_records_by_name", "name_key", "id"),
    Index("gatekeeper_records_by_kind", "name_key", "kind", "id"),
)

# One row: the end of the chain, without which removing the last records would leave no trace.
head = Table(
    "gatekeeper_head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("record", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
)

# Candidates are numbered as they first meet a test set, so that counting them is one look-up.
uses = Table(
    "gatekeeper_uses",
    metadata,
    Column("test_set", Text, primary_key=True),
    Column("candidate", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Index("gatekeeper_uses_in_order", "test_set", "position", unique=True),
)

blobs = Table(
    "gatekeeper_blobs",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# Finds the record that created a token, which says whose it is, and the one that revoked it.
tokens = Table(
    "gatekeeper_tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("record", BigInteger, nullable=False),
    Column("revoked", BigInteger),
)

# One row for each verdict that a server gave. All of it is derived from the record.
submissions = Table(
    "gatekeeper_submissions",
    metadata,
    Column("record", BigInteger, primary_key=True, autoincrement=False),
    Column("name_key", Text, nullable=False),
    Column("policy_key", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("answers", Text, nullable=False),
    Column("state", Text, nullable=False),
    Index("gatekeeper_submissions_by_name", "name_key", "record"),
    Index("gatekeeper_submissions_by_content", "content", "record"),
    Index("gatekeeper_submissions_by_answers", "answers", "record"),
)

# Where the answer is, for each request that came with an idempotency key.
tickets = Table(
    "gatekeeper_tickets",
    metadata,
    Column("key", Text, primary_key=True),
    Column("content", Text, nullable=False),
    Column("receipt", Text, nullable=False),
)

# What webhooks say of a record. It is written in the record's own transaction.
notices = Table(
    "gatekeeper_notices",
    metadata,
    Column("record", BigInteger, primary_key=True, autoincrement=False),
    Column("event", Text, nullable=False),
    Column("message_id", Text, nullable=False),
    Column("body", Text, nullable=False),
)

# For each webhook address, by its digest: the last notice that was queued for it or passed over.
receivers = Table(
    "gatekeeper_receivers",
    metadata,
    Column("key", Text, primary_key=True),
    Column("seen", BigInteger, nullable=False),
)

# The notices that a receiver has yet to accept. `due` is in seconds since 1970.
deliveries = Table(
    "gatekeeper_deliveries",
    metadata,
    Column("receiver", Text, primary_key=True),
    Column("record", BigInteger, primary_key=True, autoincrement=False),
    Column("attempts", Integer, nullable=False),
    Column("due", BigInteger, nullable=False),
)

# Browsers that are signed in: the digests of the cookie and of the token that it stands for.
sessions = Table(
    "gatekeeper_sessions",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("expires", BigInteger, nullable=False),
)
