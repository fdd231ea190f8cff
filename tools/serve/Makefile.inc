libhaggle_a_SOURCES += \
	tools/serve/connect.c tools/serve/connect.h
