check_PROGRAMS += tests/rules/properties
tests_rules_properties_SOURCES = tests/rules/properties.c tests/rules/random-rules.c tests/rules/random-rules.h
tests_rules_properties_LDADD = $(RANDOM_POOL_LDADD)

TESTS += tests/rules/properties tests/rules/rules.py tests/rules/live.py tests/rules/victims.py \
	tests/rules/gang-affinity.py
EXTRA_DIST += tests/support/placement.py tests/rules/rules.py tests/rules/live.py tests/rules/victims.py \
	tests/rules/gang-affinity.py
