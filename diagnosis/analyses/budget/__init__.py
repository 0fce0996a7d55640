"""Will a model fit in GPU memory? Arithmetic on stated figures; nothing is measured."""
