"""Opens, compares, saves and closes documents."""
