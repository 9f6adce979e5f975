"""Find out whether a reward model can be gamed before you train against it."""
