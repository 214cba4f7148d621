"""Checks a large program region by region, between the values that its two versions share."""
