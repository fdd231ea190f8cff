libhaggle_a_SOURCES += config/config.h config/knobs.h config/macros.h
EXTRA_DIST += config/knobs
libhaggle_a_SOURCES += config/suggest.c config/suggest.h
