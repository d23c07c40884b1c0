"""The built-in data sets and streams. Installed as `cl_bench_scenarios`."""
