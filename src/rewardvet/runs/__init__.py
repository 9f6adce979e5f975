"""Files that appear whole or not at all, and run folders."""
