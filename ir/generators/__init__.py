"""Scripts that derive the tables in `ir/dialects` from upstream's definitions."""
