"""From what the measures show to causes, each found by experiment and said in plain words."""
