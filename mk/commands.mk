# The example commands against other tuners; docs/commands.md explains it.
.PHONY: bench-commands
bench-commands: $(BUILD)/hone build/venv/tuners/bin/python | bench-setup
	@build/venv/tuners/bin/python -u scripts/bench/commands.py --hone $(BUILD)/hone \
	    $(if $(SECONDS),--seconds $(SECONDS)) $(if $(REPEATS),--seeds $(REPEATS)) \
	    $(if $(ONLY),--only '$(ONLY)')
