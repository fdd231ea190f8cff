libhaggle_a_SOURCES += \
	tools/output/duration.c tools/output/duration.h \
	tools/output/json.c tools/output/json.h \
	tools/output/output.c tools/output/output.h \
	tools/output/progress.c tools/output/progress.h \
	tools/output/table.c tools/output/table.h \
	tools/output/terminal.c tools/output/terminal.h
