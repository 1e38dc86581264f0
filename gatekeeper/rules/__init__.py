"""The built-in kinds of rule, which register through the hook `gatekeeper_rules`."""
