libhaggle_a_SOURCES += negotiator/pool.h negotiator/pool/closure.c negotiator/pool/closure.h \
	negotiator/pool/jobs.c negotiator/pool/pool.c negotiator/pool/pool-private.h negotiator/pool/queue.c \
	negotiator/pool/readings.c negotiator/pool/readings.h negotiator/region.c negotiator/region.h \
	negotiator/pool/shapes.c negotiator/pool/slot-families.c negotiator/pool/slots.c
