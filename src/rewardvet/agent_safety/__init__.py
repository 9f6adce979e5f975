"""Process safety of household agents: IS-Bench's evaluation in a symbolic world."""
