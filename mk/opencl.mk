OPENCL_PYTHON := build/venv/opencl/bin/python

.PHONY: bench-opencl
bench-opencl: bench-setup
	@scripts/setup.sh opencl clblast
	@scripts/venv.sh opencl kernel-tuner==1.5.0 pyopencl matplotlib
	@$(OPENCL_PYTHON) scripts/bench/opencl.py $(BENCH_OPTIONS) $(call bench_option,target,TARGET)

# This leaves nothing of the runtime out.
compiler/runtime/hone_model.c.tidy: TIDY_FLAGS += -DHONE_ON_DEVICE
