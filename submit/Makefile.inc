libsubmit_a_SOURCES = \
	submit/accounting.c \
	submit/batch.c \
	submit/commands.c submit/commands.def \
	submit/description.c submit/description.h \
	submit/distribution.c submit/distribution.h \
	submit/draft.c submit/draft.h \
	submit/features.c \
	submit/files.c \
	submit/invocation.c \
	submit/queue.c submit/queue.h \
	submit/requests.c \
	submit/requirements.c \
	submit/signals.c submit/signals.h
