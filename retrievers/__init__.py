"""Presets that say what evidence a language model is given."""
