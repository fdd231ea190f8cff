check_PROGRAMS += tests/reports/truth
tests_reports_truth_SOURCES = tests/reports/truth.c tests/reports/random-conditions.c \
	tests/reports/random-conditions.h tests/rules/random-rules.c tests/rules/random-rules.h
tests_reports_truth_LDADD = $(RANDOM_POOL_LDADD)

REPORT_TESTS = tests/reports/why.py tests/reports/rank.py tests/reports/quota.py tests/reports/userprio.py \
	tests/reports/causes.py tests/reports/live.py
TESTS += tests/reports/truth $(REPORT_TESTS)
EXTRA_DIST += $(REPORT_TESTS) tests/reports/userprio-groups
