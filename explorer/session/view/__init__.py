"""Holds what the views show of a document: its drawing, its selection, its text and the inspector's rows."""
