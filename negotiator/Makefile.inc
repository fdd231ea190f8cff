
libhaggle_a_SOURCES += negotiator/claim.c negotiator/claim.h negotiator/schedule.c negotiator/schedule.h
