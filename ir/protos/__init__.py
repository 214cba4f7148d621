"""This package states the protobuf messages that we read. The `protobuf` library decodes and prints them."""
