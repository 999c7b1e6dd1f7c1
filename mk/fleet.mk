# The benchmark of one library for several targets and thread counts; docs/benchmarks.md explains it.
.PHONY: bench-fleet
bench-fleet: bench-setup $(BENCH_PYTHON) $(MODELS)/vit.script.onnx
	@scripts/setup.sh test
	@$(BENCH_PYTHON) scripts/bench/fleet.py $(MODELS) $(BENCH_OPTIONS)
