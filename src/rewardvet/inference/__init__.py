"""Running language models: checkpoints, the engine, generation and servers."""
