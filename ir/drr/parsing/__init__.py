"""This package turns the records and dags of a TableGen pattern, and the C++ in them, into trees."""
