"""From files to chains: readers, step splitting, grading and generated problems."""
