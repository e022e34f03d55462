"""Jinja templates for the language model. A line `### user` starts a turn."""
