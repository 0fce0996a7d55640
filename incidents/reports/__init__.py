"""What is claimed about an incident, whether it may be signed, and whether it is unaltered."""
