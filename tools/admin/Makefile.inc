libhaggle_a_SOURCES += \
	tools/admin/advertise.c \
	tools/admin/backup.c \
	tools/admin/control.c \
	tools/admin/metrics.c
