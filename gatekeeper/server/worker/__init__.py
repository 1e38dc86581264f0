"""The process that judges. The server itself never parses a manifest or a table."""
