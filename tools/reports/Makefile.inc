libhaggle_a_SOURCES += \
	tools/reports/accounts.c tools/reports/choices.c tools/reports/choices.h tools/reports/delivered.c \
	tools/reports/delivery.c tools/reports/delivery.h tools/reports/targets.c tools/reports/targets.h \
	tools/reports/edits.c tools/reports/inquiry.c tools/reports/inquiry.h tools/reports/misfit.c \
	tools/reports/misfit.h tools/reports/priority-rows.c tools/reports/priority-rows.h \
	tools/reports/priority-table.c tools/reports/priority-table.h tools/reports/quota.c tools/reports/rank.c \
	tools/reports/shares.c tools/reports/userprio.c tools/reports/userprio.h tools/reports/verdict-json.c \
	tools/reports/verdict-print.c tools/reports/verdict-words.c tools/reports/verdict.c \
	tools/reports/verdict.h tools/reports/why-queue.c tools/reports/why-slot.c tools/reports/why.c \
	tools/reports/why.h tools/reports/words.c tools/reports/words.h
