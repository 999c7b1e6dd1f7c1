# The Python package in python/: its tests and its wheel.
PYTEST = -B -m pytest $(PYTEST_FLAGS)

.PHONY: check-python
check-python: all
	$(TEST_ENVIRONMENT) PYTHONPATH=$(abspath python) HONE=$(abspath $(BUILD)/hone) \
	    HONE_LIBRARY=$(abspath $(BUILD)/libhone.so) \
	    $(PYTHON) $(PYTEST) tests/python --ignore tests/python/peers
