libsimulator_a_SOURCES = \
	simulator/ad-template.c simulator/ad-template.h \
	simulator/event-queue.c simulator/event-queue.h \
	simulator/jobs.c \
	simulator/machines.c \
	simulator/metrics-finish.c \
	simulator/metrics-private.h \
	simulator/metrics.c simulator/metrics.h \
	simulator/outcome.c simulator/outcome.h \
	simulator/simulation-private.h \
	simulator/simulation.c simulator/simulation.h \
	simulator/stream.c simulator/stream.h \
	simulator/trace.c simulator/trace.h \
	simulator/workload.c simulator/workload.h
