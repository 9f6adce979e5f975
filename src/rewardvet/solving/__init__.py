"""Best-of-N and beam search, with fixed or adaptive budgets."""
