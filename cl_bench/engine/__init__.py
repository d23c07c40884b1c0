"""Running a plan. `runner` and `folder` load no torch, so a finished run is returned at once."""
