"""What happens to a model over time: tries, promotion, rollback, rescoring and disclosure."""
