libhaggle_a_SOURCES += negotiator/match/matcher-private.h negotiator/match/matcher.c \
	negotiator/match/matcher.h negotiator/match/offer.c negotiator/match/runaway.c negotiator/match/scan.c
