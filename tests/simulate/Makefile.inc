SIMULATE_TESTS = tests/simulate/theory.py tests/simulate/inputs.py tests/simulate/live.py tests/simulate/report.py \
	tests/simulate/requested.py
TESTS += $(SIMULATE_TESTS)
EXTRA_DIST += $(SIMULATE_TESTS) tests/simulate/scenario.py
