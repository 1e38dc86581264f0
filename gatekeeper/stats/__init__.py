"""Statistics on arrays: influences, jackknife spreads and distances. Nothing here reads a table."""
