"""Declares every command in `table`, and builds the menus and dialogs that run them."""
