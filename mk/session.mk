# The Python package against ONNX Runtime: the cost of a call, and real programs.
WITH_PACKAGE = PYTHONPATH=$(abspath python) HONE_LIBRARY=$(abspath $(BUILD)/libhone.so)

.PHONY: bench-calls check-programs
bench-calls: bench-setup $(BENCH_PYTHON)
	@$(WITH_PACKAGE) $(BENCH_PYTHON) -B scripts/bench/calls.py $(call bench_option,threads,THREADS)

check-programs: all build/venv/programs/bin/python
	@$(WITH_PACKAGE) build/venv/programs/bin/python -B scripts/bench/programs.py \
	    $(call bench_option,only,ONLY)

# Their own requirements would bring PyTorch, and an OpenCV that needs libGL.
build/venv/programs/bin/python: FORCE
	@scripts/venv.sh programs magika==1.0.3 onnxruntime==1.32.0 opencv-python-headless pillow \
	    pyclipper pyyaml shapely six tqdm
	@$@ -m pip install --quiet --disable-pip-version-check --no-deps \
	    rapidocr-onnxruntime==1.4.4 silero-vad==6.3
