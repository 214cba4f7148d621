"""Says what each op is without running it: its traits, operands, attributes and results."""
