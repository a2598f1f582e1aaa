"""Studies and benchmarks, built on the public API. Run each with `python -m pipelines.NAME`."""
