"""Generates the parser's training data and trains its adapter."""
