libsimulator_a_SOURCES = \
	simulator/agenda.c simulator/agenda.h \
	simulator/jobs.c \
	simulator/machines.c \
	simulator/outcome.c simulator/outcome.h \
	simulator/recipe.c simulator/recipe.h \
	simulator/simulation-private.h \
	simulator/simulation.c simulator/simulation.h \
	simulator/stream.c simulator/stream.h \
	simulator/tally-finish.c \
	simulator/tally-private.h \
	simulator/tally.c simulator/tally.h \
	simulator/trace.c simulator/trace.h \
	simulator/workload.c simulator/workload.h
