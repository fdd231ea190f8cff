libhaggle_a_SOURCES += negotiator/pool.h negotiator/region.c negotiator/region.h \
	negotiator/pool/closure.c negotiator/pool/closure.h negotiator/pool/hash.h negotiator/pool/jobs.c \
	negotiator/pool/match-policy.h negotiator/pool/pool-private.h negotiator/pool/pool.c \
	negotiator/pool/queue.c negotiator/pool/reach.c negotiator/pool/reach.h negotiator/pool/readings.c \
	negotiator/pool/readings.h negotiator/pool/resources.c negotiator/pool/resources.h \
	negotiator/pool/shapes.c negotiator/pool/slot-families.c negotiator/pool/slots.c \
	negotiator/pool/standing.c negotiator/pool/standing.h
