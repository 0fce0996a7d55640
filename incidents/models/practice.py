"""Drills and attempts at them."""
