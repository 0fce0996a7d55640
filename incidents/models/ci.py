"""Submitted CI runs."""
