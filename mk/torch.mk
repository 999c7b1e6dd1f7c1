# Comparisons of the PyTorch readers with a real PyTorch; docs/pytorch.md gives the variables.
TORCH_PYTHON ?= build/venv/torch/bin/python
TORCH_MODELS ?= build/torch-models
RUN_TORCH = PYTHONPATH=scripts/bench$${PYTHONPATH:+:$$PYTHONPATH} $(TORCH_PYTHON) -B
TORCH_OPTIONS = --hone $(BUILD)/hone $(call bench_option,only,ONLY) $(TORCH_FLAGS)

.PHONY: bench-torch-compile
.PHONY: check-torch check-torch-operators check-torch-models bench-torch torch-fixtures
check-torch: $(BUILD)/hone $(TORCH_PYTHON)
	$(RUN_TORCH) scripts/torch/check_cases.py $(TORCH_OPTIONS)

check-torch-operators: $(BUILD)/hone $(TORCH_PYTHON)
	$(RUN_TORCH) scripts/torch/check_operators.py $(TORCH_OPTIONS)

check-torch-models: $(BUILD)/hone $(TORCH_PYTHON)
	$(RUN_TORCH) scripts/torch/check_models.py $(TORCH_MODELS) $(TORCH_OPTIONS)

bench-torch: $(BUILD)/hone $(TORCH_PYTHON) | $(TORCH_MODELS)
	@$(RUN_TORCH) scripts/torch/race_forms.py $(TORCH_MODELS) $(BENCH_OPTIONS)

bench-torch-compile: all $(TORCH_PYTHON)
	@PYTHONPATH=python HONE_LIBRARY=$(abspath $(BUILD)/libhone.so) $(TORCH_PYTHON) -B \
	    scripts/bench/torch_compile.py $(BENCH_OPTIONS)

$(TORCH_MODELS):
	@$(MAKE) --no-print-directory check-torch-models

torch-fixtures: $(TORCH_PYTHON)
	$(RUN_TORCH) scripts/torch/write_fixtures.py tests/compiler/torch/exported
	$(RUN_TORCH) scripts/torch/custom_fixtures.py tests/compiler/torch/custom

build/venv/torch/bin/python: FORCE
	@scripts/venv.sh torch torch==2.13.0 torchvision==0.28.0 torchao==0.18.0 timm transformers \
	    onnx onnxscript expecttest

# The fuzzer of whole archives serves both formats, with other seeds.
FUZZERS += pt2
$(BUILD)/pt2.fuzzer: $(BUILD)/torchscript.fuzzer
	cp $< $@

$(BUILD)/pt2.corpus:
	$(PYTHON) -B tests/fuzz/torchscript_seeds.py $@ tests/compiler/torch/exported/*.pt2

$(BUILD)/pt2.fuzzed: FUZZ_BYTES := 65536
