"""A file for each signal, named after it, with a subclass of `Signal` whose `name` is the same."""
