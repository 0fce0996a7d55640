class BadInput(ValueError):
    """What was given is wrong or ambiguous. The message names the cause, for the user."""
