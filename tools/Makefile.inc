libtools_a_SOURCES = \
	tools/advertise.c \
	tools/backup.c \
	tools/eval.c \
	tools/history.c \
	tools/htcondor.c \
	tools/job-actions.c \
	tools/metrics.c \
	tools/pool-control.c \
	tools/quota.c \
	tools/rank.c \
	tools/rebalance.c \
	tools/reservations.c \
	tools/wait.c \
	tools/worker.c \
	tools/command/command.c tools/command/command.h \
	tools/command/commands.def \
	tools/command/config-options.c tools/command/config-options.h \
	tools/command/connect.c tools/command/connect.h \
	tools/command/help.c tools/command/help.h \
	tools/command/log.c tools/command/log.h \
	tools/condor/log-wait.c \
	tools/condor/names.c tools/condor/names.def tools/condor/names.h \
	tools/condor/version.c \
	tools/config/config.c \
	tools/config/check/check.c tools/config/check/check.h \
	tools/config/check/checks.def \
	tools/config/check/coverage.c tools/config/check/coverage.def tools/config/check/coverage.h \
	tools/config/check/daemon.c \
	tools/config/check/failover.c \
	tools/config/check/further-negotiators.c \
	tools/config/check/groups.c \
	tools/config/check/htcondor.c \
	tools/config/check/live-pool.c \
	tools/config/check/names.c \
	tools/config/check/ranks.c \
	tools/config/check/scopes.c \
	tools/config/check/templates.c \
	tools/config/check/values.c \
	tools/config/check/verdict.c \
	tools/listing/ad-output.c tools/listing/ad-output.h \
	tools/listing/cells.c tools/listing/cells.h \
	tools/listing/fields.c tools/listing/fields.h \
	tools/listing/print-format.c tools/listing/print-format.h \
	tools/listing/print-format-table.c \
	tools/listing/renderers.c tools/listing/renderers.h \
	tools/negotiate/against.c \
	tools/negotiate/comparison.c tools/negotiate/comparison.h \
	tools/negotiate/negotiate.c \
	tools/negotiate/print-json.c \
	tools/negotiate/print-table.c \
	tools/negotiate/print-tsv.c \
	tools/negotiate/print.h \
	tools/output/chart.c tools/output/chart.h \
	tools/output/duration.c tools/output/duration.h \
	tools/output/json.c tools/output/json.h \
	tools/output/output.c tools/output/output.h \
	tools/output/phrases.c tools/output/phrases.h \
	tools/output/progress.c tools/output/progress.h \
	tools/output/rows.c tools/output/rows.h \
	tools/output/table.c tools/output/table.h \
	tools/output/terminal.c tools/output/terminal.h \
	tools/q/dag-order.c tools/q/dag-order.h \
	tools/q/job-tables.c tools/q/job-tables.h \
	tools/q/live-jobs.c tools/q/live-jobs.h \
	tools/q/q.c \
	tools/q/watch.c tools/q/watch.h \
	tools/ranking/dear-machines.c tools/ranking/dear-machines.h \
	tools/ranking/ranked-offers.c tools/ranking/ranked-offers.h \
	tools/serve/child-worker.c tools/serve/child-worker.h \
	tools/serve/serve.c \
	tools/simulate/answer.c tools/simulate/answer.h \
	tools/simulate/parallel-runs.c tools/simulate/parallel-runs.h \
	tools/simulate/print-json.c \
	tools/simulate/report.c tools/simulate/report.h \
	tools/simulate/sheets.c tools/simulate/sheets.h \
	tools/simulate/simulate.c \
	tools/simulate/switch-modes.c tools/simulate/switch-modes.h \
	tools/source/ad-file.c tools/source/ad-file.h \
	tools/source/htcondor-daemons.c tools/source/htcondor-daemons.h \
	tools/source/inquiry.c tools/source/inquiry.h \
	tools/source/job-outcomes.c tools/source/job-outcomes.h \
	tools/source/job-selection.c tools/source/job-selection.h \
	tools/source/nearest-job.c tools/source/nearest-job.h \
	tools/source/negotiation.c tools/source/negotiation.h \
	tools/source/negotiator-choice.c tools/source/negotiator-choice.h \
	tools/source/operands.c tools/source/operands.h \
	tools/source/pool-model.c tools/source/pool-model.h \
	tools/source/recent-jobs.c tools/source/recent-jobs.h \
	tools/source/secrets.c tools/source/secrets.h \
	tools/source/snapshot-files.c tools/source/snapshot-files.h \
	tools/source/snapshot-htcondor.c tools/source/snapshot-htcondor.h \
	tools/source/snapshot-live.c tools/source/snapshot-live.h \
	tools/source/snapshot.c tools/source/snapshot.h \
	tools/status/slot-tables.c tools/status/slot-tables.h \
	tools/status/status.c \
	tools/status/submitters.c tools/status/submitters.h \
	tools/submit/submission.c tools/submit/submission.h \
	tools/submit/submit-session.c tools/submit/submit-session.h \
	tools/submit/submit.c \
	tools/submit/unmatchable-warning.c tools/submit/unmatchable-warning.h \
	tools/userprio/accounts.c \
	tools/userprio/delivery.c tools/userprio/delivery.h \
	tools/userprio/edits.c \
	tools/userprio/priority-rows.c tools/userprio/priority-rows.h \
	tools/userprio/priority-table.c tools/userprio/priority-table.h \
	tools/userprio/shares.c \
	tools/userprio/since.c \
	tools/userprio/targets.c tools/userprio/targets.h \
	tools/userprio/userprio.c tools/userprio/userprio.h \
	tools/why/claim-reuse.c tools/why/claim-reuse.h \
	tools/why/local-job.c tools/why/local-job.h \
	tools/why/mismatch.c tools/why/mismatch.h \
	tools/why/queue-summary.c tools/why/queue-summary.h \
	tools/why/verdict-json.c \
	tools/why/verdict-print.c \
	tools/why/verdict-words.c \
	tools/why/verdict.c tools/why/verdict.h \
	tools/why/why-queue.c \
	tools/why/why-slot.c \
	tools/why/why.c tools/why/why.h

include tools/condor/Makefile.inc
include tools/manual/Makefile.inc
include tools/web/Makefile.inc
