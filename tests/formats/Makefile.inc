check_PROGRAMS += tests/formats/properties
tests_formats_properties_LDADD = $(CHECK_LDADD)
TESTS += tests/formats/properties
THREADED_TESTS += tests/formats/properties
