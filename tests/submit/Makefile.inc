check_PROGRAMS += tests/submit/explain
TESTS += tests/submit/explain
tests_submit_explain_LDADD = $(CHECK_LDADD)

TESTS += tests/submit/descriptions.py tests/submit/agreement.py
EXTRA_DIST += tests/submit/descriptions.py tests/submit/agreement.py tests/submit/agreement.txt
