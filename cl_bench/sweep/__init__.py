"""Many runs at once: grids, executors and tuning."""
