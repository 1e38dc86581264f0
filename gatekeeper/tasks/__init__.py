"""The built-in tasks, which register through the hook `gatekeeper_tasks`."""
