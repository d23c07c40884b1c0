"""The comparators and the plain scorers. Installed as `cl_bench_baselines`."""
