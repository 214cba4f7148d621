"""Shows the notebook panel. Its views are imported only when a notebook opens."""
