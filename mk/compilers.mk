# `make check-compilers` holds hone and the code it generates to compilers newer than Debian's.
COMPILERS := build/conda/compilers
COMPILER_PACKAGES := gcc=16 clang=23 llvm-openmp=23

.PHONY: check-compilers
check-compilers:
	@scripts/setup.sh demo
	@scripts/conda.sh $(COMPILERS) $(COMPILER_PACKAGES)
	@$(MAKE) $(PARALLEL) check-compiler-gcc
	@$(MAKE) $(PARALLEL) check-compiler-clang

check-compiler-%: FORCE
	+PYTHON=$(PYTHON) scripts/check_compiler.sh $(COMPILERS)/bin/$* $(BUILD)/current-$*
