"""The gate as a service: it holds the policies, the labelled test sets and the ledger."""
