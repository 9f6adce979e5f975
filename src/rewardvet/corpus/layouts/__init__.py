"""How a row of each known layout becomes chains."""
