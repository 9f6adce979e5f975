"""What a MODEL names: functions, judges, PRMs, their sums and guards, and the cache."""
