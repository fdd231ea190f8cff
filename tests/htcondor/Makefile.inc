check_PROGRAMS += tests/htcondor/cedar
TESTS += tests/htcondor/cedar tests/htcondor/test_negotiator.py
tests_htcondor_cedar_SOURCES = tests/htcondor/cedar.c tests/htcondor/garble.c tests/htcondor/garble.h
tests_htcondor_cedar_LDADD = $(CHECK_LDADD)

# HAGGLE_PEER is a folder that tests/bench/install-peer.sh filled. HAGGLE_HTCONDOR25, if set, is a conda
# prefix with htcondor-utils 25. Started as root, the daemons run as user 1, who must be able to read both.
.PHONY: check-htcondor
check-htcondor: haggle$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) $(top_srcdir)/tests/htcondor/test_real_pool.py
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) $(top_srcdir)/tests/htcondor/test_agreement.py

EXTRA_DIST += tests/htcondor/plain_cedar.py tests/htcondor/pool.config tests/htcondor/real_pool.py \
	tests/htcondor/test_negotiator.py tests/htcondor/test_real_pool.py tests/htcondor/scenarios.py \
	tests/htcondor/test_agreement.py
