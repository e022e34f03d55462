"""Evaluation data and benchmark scripts."""
