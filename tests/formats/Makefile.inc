check_PROGRAMS += tests/formats/properties
tests_formats_properties_LDADD = $(CHECK_LDADD)
TESTS += tests/formats/properties
THREADED_TESTS += tests/formats/properties

TESTS += tests/formats/test_files.py tests/formats/test_listing.py
EXTRA_DIST += tests/formats/test_files.py tests/formats/test_listing.py tests/formats/slots.ads \
	tests/formats/jobs.ads tests/formats/listings.txt
TESTS += tests/formats/test_mistakes.py
EXTRA_DIST += tests/formats/test_mistakes.py
