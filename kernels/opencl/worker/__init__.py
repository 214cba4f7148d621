"""Runs in the worker process, which serves the app's requests. No other package touches a driver."""
