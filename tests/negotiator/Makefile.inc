check_LIBRARIES += tests/negotiator/librandom.a
tests_negotiator_librandom_a_SOURCES = tests/negotiator/random-pool.c tests/negotiator/random-pool.h
RANDOM_POOL_LDADD = tests/negotiator/librandom.a $(CHECK_LDADD)

check_PROGRAMS += tests/negotiator/properties
tests_negotiator_properties_LDADD = $(RANDOM_POOL_LDADD)

TESTS += tests/negotiator/properties tests/negotiator/cases.py
EXTRA_DIST += tests/negotiator/cases.py tests/negotiator/cases.tar.xz

check_PROGRAMS += tests/negotiator/ledger
tests_negotiator_ledger_LDADD = $(RANDOM_POOL_LDADD)

TESTS += tests/negotiator/ledger tests/negotiator/negotiate.py tests/negotiator/htcondor_rules.py tests/negotiator/live.py
EXTRA_DIST += tests/negotiator/negotiate.py tests/negotiator/htcondor_rules.py tests/negotiator/live.py tests/negotiator/recorded
