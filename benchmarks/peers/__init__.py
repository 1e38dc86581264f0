"""The gate beside the tools and scripts that a team would otherwise use."""
