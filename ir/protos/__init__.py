"""The protobuf messages that we read."""
