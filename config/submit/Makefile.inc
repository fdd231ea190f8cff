libhaggle_a_SOURCES += \
	config/submit/batch.c \
	config/submit/commands.c config/submit/commands.def \
	config/submit/description.c config/submit/description.h \
	config/submit/distribution.c config/submit/distribution.h \
	config/submit/draft.c config/submit/draft.h \
	config/submit/features.c \
	config/submit/files.c \
	config/submit/invocation.c \
	config/submit/queue.c config/submit/queue.h \
	config/submit/requests.c \
	config/submit/requirements.c \
	config/submit/signals.c config/submit/signals.h \
	config/submit/standing.c
