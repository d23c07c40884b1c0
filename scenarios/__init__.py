"""The built-in data sets and streams. Installed as `cl_bench_scenarios`."""

import cl_bench  # noqa: F401 (it turns ONNX Runtime's telemetry off before a module here imports Avalanche)
