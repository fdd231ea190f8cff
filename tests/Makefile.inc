# Check suites link tests/support/suite-main.c, which runs their test_suite().
# Python tests drive real processes through tests/support/harness.py.

CHECK_LDADD = tests/support/libsupport.a $(LDADD) $(CHECK_LIBS)
check_LIBRARIES = tests/support/libsupport.a
tests_support_libsupport_a_SOURCES = tests/support/suite-main.c tests/support/suite.h

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON)
AM_TESTS_ENVIRONMENT = export HAGGLE='$(abs_top_builddir)/haggle' HAGGLE_SOURCE='$(abs_top_srcdir)' \
	PYTHONPATH='$(abs_top_srcdir)/tests/support' PYTHONDONTWRITEBYTECODE=1;
EXTRA_DIST += tests/support/pool.py tests/support/wire.py
EXTRA_DIST += tests/support/harness.py tests/support/totals.py

EXTRA_DIST += tests/support/tsan.suppressions
.PHONY: check-threads
check-threads:
	TSAN_OPTIONS='suppressions=$(abs_top_srcdir)/tests/support/tsan.suppressions' \
		$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(THREADED_TESTS)'

include tests/classad/Makefile.inc
include tests/formats/Makefile.inc
include tests/config/Makefile.inc
include tests/negotiator/Makefile.inc
include tests/match/Makefile.inc
include tests/rules/Makefile.inc
include tests/reports/Makefile.inc
include tests/submit/Makefile.inc
include tests/live/Makefile.inc
include tests/simulate/Makefile.inc
include tests/htcondor/Makefile.inc
include tests/cli/Makefile.inc
include tests/bench/Makefile.inc
include tests/fuzz/Makefile.inc
