"""Turn correct chains into a PRMBench-style benchmark."""
