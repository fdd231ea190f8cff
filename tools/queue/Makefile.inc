libhaggle_a_SOURCES += \
	tools/queue/act.c \
	tools/queue/choice.c tools/queue/choice.h \
	tools/queue/history.c \
	tools/queue/wait.c
