"""The built-in table formats, which register through the hook `gatekeeper_readers`."""
