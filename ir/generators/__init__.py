"""These scripts derive the tables in `ir/dialects` from upstream's definitions."""
