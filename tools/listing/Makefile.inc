libhaggle_a_SOURCES += tools/listing/ad-output.c tools/listing/ad-output.h tools/listing/cells.c \
	tools/listing/cells.h tools/listing/fields.c tools/listing/fields.h tools/listing/job-tables.c \
	tools/listing/job-tables.h tools/listing/operands.c tools/listing/operands.h tools/listing/q.c \
	tools/listing/slot-tables.c tools/listing/slot-tables.h tools/listing/status.c
libhaggle_a_SOURCES += tools/listing/nearest-job.c tools/listing/nearest-job.h
