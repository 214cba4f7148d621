"""Loads a document's rules, steps through them and explains their matches, and lists other compilers' passes."""
