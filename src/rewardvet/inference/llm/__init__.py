"""Language models behind judges, critics and policies: prompts, replies, and two back ends."""
