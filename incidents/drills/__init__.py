"""Drills as data: reading them, playing them and judging an answer. No Django and no database."""
