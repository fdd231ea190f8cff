libhaggle_a_SOURCES += config/config.h config/knobs.h config/macros.h
EXTRA_DIST += config/knobs
