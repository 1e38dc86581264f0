"""The context of a run, and the loop that judges each rule of a policy."""
