libhaggle_a_SOURCES += \
	tools/simulate/agenda.c tools/simulate/agenda.h tools/simulate/chart.c tools/simulate/chart.h \
	tools/simulate/jobs.c tools/simulate/machines.c tools/simulate/outcome.c tools/simulate/outcome.h \
	tools/simulate/print-json.c tools/simulate/recipe.c tools/simulate/recipe.h tools/simulate/report.c \
	tools/simulate/report.h tools/simulate/runs.c tools/simulate/runs.h tools/simulate/sheets.c \
	tools/simulate/sheets.h tools/simulate/simulate.c tools/simulate/simulation.c tools/simulate/simulation.h \
	tools/simulate/simulation-private.h tools/simulate/stream.c tools/simulate/stream.h tools/simulate/tally.c \
	tools/simulate/tally.h tools/simulate/tally-finish.c tools/simulate/tally-private.h tools/simulate/trace.c \
	tools/simulate/trace.h tools/simulate/workload.c tools/simulate/workload.h
