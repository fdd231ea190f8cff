check_PROGRAMS += tests/config/macros
TESTS += tests/config/macros
tests_config_macros_SOURCES = tests/config/macros.c
tests_config_macros_LDADD = $(CHECK_LDADD)
EXTRA_DIST += tests/config/language.cases

TESTS += tests/config/test_config.py tests/config/test_check.py
EXTRA_DIST += tests/config/test_config.py tests/config/test_check.py
TESTS += tests/config/test_other_daemons.py
EXTRA_DIST += tests/config/test_other_daemons.py
TESTS += tests/config/test_policies.py tests/config/test_coverage.py
EXTRA_DIST += tests/config/test_policies.py tests/config/test_coverage.py

.PHONY: coverage-doc
coverage-doc:
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) $(top_srcdir)/tests/config/test_coverage.py write
