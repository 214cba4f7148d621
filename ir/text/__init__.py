"""Source text, and the scanning that every reader builds on."""
