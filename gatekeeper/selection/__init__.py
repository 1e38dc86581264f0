"""Many candidates to one: screen and rank them all, then confirm only the leader."""
