"""What several packs are made from."""
