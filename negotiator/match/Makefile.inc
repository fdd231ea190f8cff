libhaggle_a_SOURCES += negotiator/match/matcher-private.h negotiator/match/matcher.c \
	negotiator/match/matcher.h negotiator/match/offer.c negotiator/match/scan.c
libhaggle_a_SOURCES += negotiator/match/probes.c negotiator/match/probes.h negotiator/match/runaway.c \
	negotiator/match/runaway.h negotiator/match/screen.c negotiator/match/screen.h \
	negotiator/match/suspects.c negotiator/match/suspects.h
