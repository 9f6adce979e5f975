"""Functions that run in worker processes, where a hang or a crash cannot hurt the run."""
