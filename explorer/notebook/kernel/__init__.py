"""What runs inside a Jupyter kernel."""
