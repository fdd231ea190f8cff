libhaggle_a_SOURCES += tools/negotiate/negotiate.c tools/negotiate/negotiation.c tools/negotiate/negotiation.h \
	tools/negotiate/against.c \
	tools/negotiate/print.h tools/negotiate/print-json.c tools/negotiate/print-table.c tools/negotiate/print-tsv.c
