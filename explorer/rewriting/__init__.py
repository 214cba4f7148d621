"""Loading rules, stepping them with a verdict on each step, and asking why one does not match."""
