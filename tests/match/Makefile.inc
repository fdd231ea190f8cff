check_PROGRAMS += tests/match/engines
tests_match_engines_SOURCES = tests/match/engines.c tests/match/random-ads.c tests/match/random-ads.h
tests_match_engines_LDADD = $(RANDOM_POOL_LDADD)

TESTS += tests/match/engines
TESTS += tests/match/matching.py tests/match/runaways.py
EXTRA_DIST += tests/match/matching.py tests/match/runaways.py
