"""The papers' methods, as Avalanche plugins. Installed as `cl_bench_plugins`."""
