libhaggle_a_SOURCES += negotiator/match/hash.h negotiator/match/matcher.c negotiator/match/matcher.h \
	negotiator/match/matcher-private.h negotiator/match/offer.c negotiator/match/policy.h \
	negotiator/match/reach.c negotiator/match/reach.h negotiator/match/resources.c \
	negotiator/match/resources.h negotiator/match/runaway.c negotiator/match/scan.c negotiator/match/standing.c \
	negotiator/match/standing.h
