"""Holds what every back end shares: loaded graphs, their inputs, previews of results, and clean-up."""
