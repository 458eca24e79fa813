"""Papers, baselines, gain searches and benchmarks. Only their own commands import them."""
