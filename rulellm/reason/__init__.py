"""Applying knowledge: prediction, queries, closure, verdicts and proofs."""
