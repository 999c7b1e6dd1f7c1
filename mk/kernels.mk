lint-kernels: $(BUILD)/hone
	@scripts/lint_kernels.sh $< $(BUILD)/lint-kernels

# The runners are built beside the embedded headers.
measure/runner/hone_runner.c.tidy measure/runner/hone_opencl_runner.c.tidy: \
    TIDY_FLAGS := -Ibase/runtime -Ischedules/kernels
