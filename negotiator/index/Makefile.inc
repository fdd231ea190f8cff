libhaggle_a_SOURCES += negotiator/index/columns.c negotiator/index/fold.c negotiator/index/fold.h \
	negotiator/index/index-private.h negotiator/index/intern.c negotiator/index/intern.h \
	negotiator/index/kernels.c negotiator/index/kernels.h negotiator/index/lanes.c negotiator/index/lanes.h \
	negotiator/index/leaf.c negotiator/index/plan.c negotiator/index/progress.c negotiator/index/run.c \
	negotiator/index/search.c negotiator/index/search.h negotiator/index/seating.c \
	negotiator/index/section.c negotiator/index/section.h negotiator/index/sides.c negotiator/index/sides.h \
	negotiator/index/watched.c negotiator/index/watched.h
