libhaggle_a_SOURCES += \
	tools/submit/prospects.c tools/submit/prospects.h \
	tools/submit/sender.c tools/submit/sender.h \
	tools/submit/submission.c tools/submit/submission.h \
	tools/submit/submit.c
