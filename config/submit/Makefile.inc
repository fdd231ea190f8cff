libhaggle_a_SOURCES += config/submit/signals.c config/submit/signals.h
