"""A report as a file to hand on. Every format but CSV carries a seal."""
