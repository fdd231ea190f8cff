libsimulator_a_SOURCES = \
	simulator/ad-template.c simulator/ad-template.h \
	simulator/claims.c \
	simulator/daemon-knobs.c simulator/daemon-knobs.h \
	simulator/daemons-private.h \
	simulator/daemons.c simulator/daemons.h \
	simulator/defrag.c \
	simulator/event-queue.c simulator/event-queue.h \
	simulator/jobs.c \
	simulator/machines.c \
	simulator/metrics-finish.c \
	simulator/metrics-private.h \
	simulator/metrics.c simulator/metrics.h \
	simulator/outcome.c simulator/outcome.h \
	simulator/schedds.c \
	simulator/simulation-private.h \
	simulator/simulation.c simulator/simulation.h \
	simulator/stream.c simulator/stream.h \
	simulator/trace.c simulator/trace.h \
	simulator/workload.c simulator/workload.h
