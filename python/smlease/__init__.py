"""Results and reports of smlease's co-scheduling experiments."""
