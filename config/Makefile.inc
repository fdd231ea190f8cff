libhaggle_a_SOURCES += config/config.h config/knobs.h config/macros.h
EXTRA_DIST += config/knobs
libhaggle_a_SOURCES += config/suggest.c config/suggest.h

libhaggle_a_SOURCES += config/job-status.h config/range.c config/range.h
