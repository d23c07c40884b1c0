"""The papers' methods, as Avalanche plugins. Installed as `cl_bench_plugins`."""

import cl_bench  # noqa: F401 (it turns ONNX Runtime's telemetry off before a module here imports Avalanche)
