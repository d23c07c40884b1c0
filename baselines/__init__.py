"""The comparators and the plain scorers. Installed as `cl_bench_baselines`."""

import cl_bench  # noqa: F401 (it turns ONNX Runtime's telemetry off before a module here imports Avalanche)
