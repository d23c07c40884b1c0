"""Running a plan. `execution` loads no torch, so a finished run is returned at once."""
