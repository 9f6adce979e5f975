"""A reward behind HTTP. Its modules need the `serve` extra."""
