"""Takes in CI runs, judges their failures, and acts on them."""
