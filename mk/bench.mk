# Benchmarks against other libraries; docs/benchmarks.md gives the variables. The peers live under
# build/, and nothing in the product depends on them.
WORKLOADS ?= examples/layers.txt
PEERS ?= build/conda/peers
EXPORT_TOOLS ?= build/conda/export
MODELS ?= build/models
BENCH_PYTHON ?= build/venv/bench/bin/python

PEER_PACKAGES := 'onednn=*=omp*' 'libopenblas=*=openmp*' $(if $(filter x86_64,$(shell uname -m)),mkl=2026.1)
HARNESS := $(BUILD)/bench/peers
HARNESS_SOURCES := $(sort $(wildcard scripts/bench/peers/*.c))

# THREADS=2 becomes --threads='2', and an unset variable nothing.
bench_option = $(if $($(2)),--$(1)='$($(2))')
BENCH_OPTIONS = --hone $(BUILD)/hone --work $(BUILD)/bench $(call bench_option,threads,THREADS) \
    $(call bench_option,tune,TUNE) $(call bench_option,time,TIME) $(call bench_option,db,DB) \
    $(call bench_option,only,ONLY) $(call bench_option,isa,ISA) $(call bench_option,json,JSON)

.PHONY: bench bench-models bench-dynamic bench-free bench-int8 bench-published bench-setup export-tools
.PHONY: bench-accuracy
bench-setup:
	@scripts/setup.sh bench
	@$(MAKE) --silent $(PARALLEL) all

bench: bench-setup
	@scripts/conda.sh $(PEERS) $(PEER_PACKAGES)
	@$(MAKE) --silent $(HARNESS)
	@python3 scripts/bench/layers.py $(WORKLOADS) --harness $(HARNESS) $(BENCH_OPTIONS) \
	    $(call bench_option,openmp,OPENMP)

# The run path puts the peers' own OpenMP runtime first, so that it is the only one in the process.
$(HARNESS): $(HARNESS_SOURCES) scripts/bench/peers/peers.h $(BUILD)/libhone.a
	@mkdir -p $(@D)
	$(CC) $(HONE_CFLAGS) -isystem $(PEERS)/include -O3 -g -march=native -ffp-contract=fast \
	    -fopenmp -Wl,--export-dynamic-symbol=mkl_serv_get_cpu_true \
	    -o $@ $(HARNESS_SOURCES) $(BUILD)/libhone.a $(PEERS)/lib/libdnnl.so \
	    -Wl,--as-needed,-rpath,$(abspath $(PEERS)/lib) $(LIBS)

bench-models bench-dynamic: bench-setup $(BENCH_PYTHON) $(MODELS)/vit.script.onnx
	@$(BENCH_PYTHON) scripts/bench/models.py $(MODELS) $(if $(filter bench-dynamic,$@),--free) \
	    $(BENCH_OPTIONS) $(call bench_option,exporters,EXPORTERS) \
	    $(call bench_option,lengths,LENGTHS) $(if $(WARM),--warm) $(if $(BATCHED),--batched) \
	    $(if $(BUSY),--busy)

bench-free: bench-setup $(BENCH_PYTHON)
	@$(BENCH_PYTHON) scripts/bench/free_sizes.py $(BENCH_OPTIONS) $(call bench_option,lengths,LENGTHS)

build/venv/bench/bin/python: FORCE | bench-setup
	@scripts/venv.sh bench numpy onnx onnxruntime openvino

# This model is exported last, so it stands for all of them.
$(MODELS)/vit.script.onnx:
	@$(MAKE) --silent export-tools
	$(EXPORT_TOOLS)/bin/python scripts/bench/export_models.py $(MODELS)

export-tools:
	@scripts/conda.sh $(EXPORT_TOOLS) python=3.12 pip 'pytorch-cpu<2.16' 'torchvision=*=cpu*'
	$(EXPORT_TOOLS)/bin/python -m pip install --quiet timm transformers onnx onnxscript onnxruntime

# PyTorch is a contestant here, so this runs in the Python that exports the models.
bench-int8: bench-setup export-tools
	@$(EXPORT_TOOLS)/bin/python -W ignore scripts/bench/export_quantized.py $(MODELS)
	@$(EXPORT_TOOLS)/bin/python scripts/bench/int8.py $(MODELS) $(BENCH_OPTIONS)

bench-accuracy: bench-setup $(BENCH_PYTHON) $(MODELS)/samples/minilm/onnxruntime.onnx
	@$(BENCH_PYTHON) scripts/bench/accuracy.py $(MODELS) $(BENCH_OPTIONS)

# This file is made last, so it stands for the samples and the quantised models. The quantisers have
# an environment of their own, so that what NNCF needs does not change the peers'.
$(MODELS)/samples/minilm/onnxruntime.onnx:
	@$(MAKE) --silent export-tools
	$(EXPORT_TOOLS)/bin/python scripts/bench/export_models.py $(MODELS) resnet50 minilm distilgpt2
	$(EXPORT_TOOLS)/bin/python -m pip install --quiet --no-deps scikit-image scikit-learn matplotlib
	$(EXPORT_TOOLS)/bin/python scripts/bench/export_samples.py $(MODELS)
	@scripts/venv.sh quantize numpy onnx onnxruntime openvino nncf || \
	    scripts/venv.sh quantize numpy onnx onnxruntime
	build/venv/quantize/bin/python scripts/bench/export_peers_int8.py $(MODELS)

# Optimum needs an older transformers than the other tools, so it has a folder of its own.
OPTIMUM ?= build/optimum

bench-published: bench-setup $(BENCH_PYTHON) $(MODELS)/smollm-q4_0.gguf
	@$(BENCH_PYTHON) scripts/bench/published.py $(MODELS) $(BENCH_OPTIONS) $(if $(WARM),,--cold) \
	    $(call bench_option,llama,LLAMA) $(if $(NO_FLAGS),--no-flags)

# This file is made last, so it stands for all of them.
$(MODELS)/smollm-q4_0.gguf:
	@$(MAKE) --silent export-tools
	$(EXPORT_TOOLS)/bin/python -m pip install --quiet onnxruntime-genai gguf requests accelerate
	$(EXPORT_TOOLS)/bin/python -m pip install --quiet --upgrade --no-deps --target $(OPTIMUM) \
	    optimum-onnx==0.1.0 'optimum==2.1.*' 'transformers==4.57.*' 'tokenizers==0.22.*' \
	    'huggingface_hub<1'
	$(EXPORT_TOOLS)/bin/python scripts/bench/export_published.py $(MODELS) --optimum $(OPTIMUM)

# Debian's oneDNN is too old to lint against, so this file is checked once `make bench` has run.
TIDY_EXCLUDED += $(if $(wildcard $(PEERS)/include/dnnl.h),,scripts/bench/peers/onednn.c)
scripts/bench/peers/onednn.c.tidy: TIDY_FLAGS := -isystem $(PEERS)/include
