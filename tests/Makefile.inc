# The tests' folders mirror the source's. A suite in C is a program of its own, with the main() of
# tests/support/suite-main.c. A test_*.py drives real processes through tests/support/harness.py.

check_PROGRAMS = \
	tests/classad/conformance \
	tests/classad/formats/properties \
	tests/classad/interfaces \
	tests/classad/library \
	tests/classad/limits \
	tests/config/macros \
	tests/htcondor/cedar \
	tests/htcondor/identity-map \
	tests/htcondor/kerberos-names \
	tests/htcondor/session-cache \
	tests/htcondor/sessions \
	tests/htcondor/ssl \
	tests/negotiator/accountant/ledger \
	tests/negotiator/cycle/batch \
	tests/negotiator/cycle/preemption \
	tests/negotiator/cycle/properties \
	tests/negotiator/explain/analysis \
	tests/negotiator/driver/driver \
	tests/negotiator/match/engines \
	tests/negotiator/pool/classes \
	tests/negotiator/pool/names \
	tests/negotiator/pool/sized-jobs \
	tests/negotiator/rules/properties \
	tests/negotiator/rules/warm-cycles \
	tests/server/stale-matches \
	tests/tools/why/truth

TESTS = \
	$(check_PROGRAMS) \
	tests/ci/test_layers.py \
	tests/classad/formats/test_files.py \
	tests/classad/test_installed.py \
	tests/htcondor/test_account_files.py \
	tests/htcondor/test_negotiator.py \
	tests/htcondor/test_scarcity.py \
	tests/htcondor/test_watching.py \
	tests/negotiator/cycle/test_batch.py \
	tests/negotiator/cycle/test_cases.py \
	tests/negotiator/cycle/test_gpu_weight.py \
	tests/negotiator/cycle/test_htcondor_rules.py \
	tests/negotiator/cycle/test_leases.py \
	tests/negotiator/cycle/test_negotiate.py \
	tests/negotiator/cycle/test_live_attributes.py \
	tests/negotiator/cycle/test_whole_slots.py \
	tests/negotiator/match/test_matching.py \
	tests/negotiator/match/test_runaways.py \
	tests/negotiator/rules/test_debts.py \
	tests/negotiator/rules/test_distinct_jobs.py \
	tests/negotiator/rules/test_gang_affinity.py \
	tests/negotiator/rules/test_live.py \
	tests/negotiator/rules/test_reserving_under_rules.py \
	tests/negotiator/rules/test_rules.py \
	tests/negotiator/rules/test_scarcity.py \
	tests/negotiator/rules/test_victims.py \
	tests/server/test_access.py \
	tests/server/test_bulk.py \
	tests/server/test_claims.py \
	tests/server/test_clock.py \
	tests/server/test_commands.py \
	tests/server/test_job_queries.py \
	tests/server/test_jobs.py \
	tests/server/test_messages.py \
	tests/server/test_operations.py \
	tests/server/test_recovery.py \
	tests/server/test_state_files.py \
	tests/server/test_threads.py \
	tests/server/test_user_maps.py \
	tests/simulator/test_answer.py \
	tests/simulator/test_backlog.py \
	tests/simulator/test_daemons.py \
	tests/simulator/test_inputs.py \
	tests/simulator/test_live.py \
	tests/simulator/test_report.py \
	tests/simulator/test_requested.py \
	tests/simulator/test_theory.py \
	tests/submit/test_agreement.py \
	tests/submit/test_descriptions.py \
	tests/submit/test_refusals.py \
	tests/tools/condor/test_names.py \
	tests/tools/config/test_check.py \
	tests/tools/config/test_config.py \
	tests/tools/config/test_coverage.py \
	tests/tools/config/test_other_daemons.py \
	tests/tools/config/test_policies.py \
	tests/tools/config/test_verdict.py \
	tests/tools/listing/test_listing.py \
	tests/tools/listing/test_print_format.py \
	tests/tools/q/test_watch.py \
	tests/tools/source/test_mistakes.py \
	tests/tools/test_commands.py \
	tests/tools/test_docs.py \
	tests/tools/test_engines.py \
	tests/tools/test_eval.py \
	tests/tools/test_live_reports.py \
	tests/tools/test_quota.py \
	tests/tools/test_rank.py \
	tests/tools/userprio/test_userprio.py \
	tests/tools/web/test_web.py \
	tests/tools/why/test_causes.py \
	tests/tools/why/test_why.py \
	tests/worker/test_earlier_state.py \
	tests/worker/test_gpus.py \
	tests/worker/test_isolation.py \
	tests/worker/test_restarts.py \
	tests/worker/test_short_jobs.py \
	tests/worker/test_event_log.py \
	tests/worker/test_job_policy.py \
	tests/worker/test_local_jobs.py \
	tests/worker/test_transfer.py \
	tests/worker/test_worker.py

check_LIBRARIES = tests/support/libsupport.a
tests_support_libsupport_a_SOURCES = tests/support/suite-main.c tests/support/random-pool.c \
	tests/support/random-rules.c tests/classad/cases.c tests/classad/properties.c
CHECK_LDADD = tests/support/libsupport.a $(LDADD) $(CHECK_LIBS)

tests_classad_library_LDADD = tests/support/libsupport.a libhaggle-classad.la $(CHECK_LIBS)
tests_classad_conformance_LDADD = $(CHECK_LDADD)
tests_classad_formats_properties_LDADD = $(CHECK_LDADD)
tests_classad_interfaces_LDADD = $(CHECK_LDADD)
tests_classad_limits_LDADD = $(CHECK_LDADD)
tests_config_macros_LDADD = $(CHECK_LDADD)
tests_htcondor_cedar_LDADD = $(CHECK_LDADD)
tests_htcondor_ssl_LDADD = $(CHECK_LDADD)
tests_htcondor_identity_map_LDADD = $(CHECK_LDADD)
tests_htcondor_kerberos_names_LDADD = $(CHECK_LDADD)
tests_htcondor_session_cache_LDADD = $(CHECK_LDADD)
tests_htcondor_sessions_LDADD = $(CHECK_LDADD)
tests_negotiator_accountant_ledger_LDADD = $(CHECK_LDADD)
tests_negotiator_cycle_batch_LDADD = $(CHECK_LDADD)
tests_negotiator_cycle_preemption_LDADD = $(CHECK_LDADD)
tests_negotiator_cycle_properties_LDADD = $(CHECK_LDADD)
tests_negotiator_explain_analysis_LDADD = $(CHECK_LDADD)
tests_negotiator_driver_driver_LDADD = $(CHECK_LDADD)
tests_negotiator_match_engines_LDADD = $(CHECK_LDADD)
tests_negotiator_pool_classes_LDADD = $(CHECK_LDADD)
tests_negotiator_pool_names_LDADD = $(CHECK_LDADD)
tests_negotiator_pool_sized_jobs_LDADD = $(CHECK_LDADD)
tests_negotiator_rules_properties_LDADD = $(CHECK_LDADD)
tests_negotiator_rules_warm_cycles_LDADD = $(CHECK_LDADD)
tests_server_stale_matches_LDADD = $(CHECK_LDADD)
tests_tools_why_truth_LDADD = $(CHECK_LDADD)

tests_htcondor_ssl_SOURCES = tests/htcondor/ssl.c tests/htcondor/garble.c
tests_htcondor_cedar_SOURCES = tests/htcondor/cedar.c tests/htcondor/garble.c
tests_negotiator_match_engines_SOURCES = tests/negotiator/match/engines.c tests/negotiator/match/random-ads.c \
	tests/negotiator/match/roomy-ads.c
tests_negotiator_pool_classes_SOURCES = tests/negotiator/pool/classes.c tests/negotiator/match/random-ads.c
tests_tools_why_truth_SOURCES = tests/tools/why/truth.c tests/tools/why/random-conditions.c

# By their endings, since naming a folder would also distribute what has been built in it.
TEST_FILE_ENDINGS = ads c case cases config h jsonl md py seeds sh smk sql sub suppressions txt
EXTRA_DIST += tests/tools/userprio/groups \
	$(filter $(addprefix %.,$(TEST_FILE_ENDINGS)),$(shell cd $(srcdir) && find tests -type f))

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON)
AM_TESTS_ENVIRONMENT = export HAGGLE='$(abs_top_builddir)/haggle' HAGGLE_SOURCE='$(abs_top_srcdir)' \
	HAGGLE_CC='$(CC) $(CFLAGS) $(TSAN_CFLAGS) $(LDFLAGS)' \
	PYTHONPATH='$(abs_top_srcdir)/tests/support' PYTHONDONTWRITEBYTECODE=1 G_DEBUG=fatal-criticals;

# Those that also run under ThreadSanitizer.
THREADED_TESTS = tests/classad/library tests/classad/formats/properties tests/server/test_threads.py \
	tests/server/test_bulk.py
.PHONY: check-threads
check-threads:
	TSAN_OPTIONS='suppressions=$(abs_top_srcdir)/tests/support/tsan.suppressions' \
		$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(THREADED_TESTS)'

# These need HTCondor's real daemons: every test file of tests/htcondor that `make check` does not run.
REAL_POOL_TESTS = $(filter-out $(TESTS),$(shell cd $(srcdir) && echo tests/htcondor/test_*.py))

# HAGGLE_PEERS lists folders that tests/bench/install-peer.sh filled. Started as root, the daemons run as
# user 1, who must be able to read them.
.PHONY: check-htcondor
check-htcondor: haggle$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) $(top_srcdir)/tests/htcondor/run_on_peers.py \
		--peers $(or $(HAGGLE_PEERS),$(HAGGLE_PEER)) --tests $(addprefix $(top_srcdir)/,$(REAL_POOL_TESTS))

# HAGGLE_CLIENTS is a conda environment with dask-jobqueue, Parsl and pycondor. Snakemake must be on PATH.
.PHONY: check-clients
check-clients: haggle$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) $(top_srcdir)/tests/clients/test_clients.py --verbose

# A Python that has Selenium. Debian's package is for this one, which need not be the first on PATH.
PYTHON_WITH_SELENIUM = /usr/bin/python3
.PHONY: check-browser
check-browser: haggle$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON_WITH_SELENIUM) $(top_srcdir)/tests/tools/web/test_browser.py --verbose

.PHONY: coverage-doc
coverage-doc:
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) $(top_srcdir)/tests/tools/config/test_coverage.py write

include tests/bench/Makefile.inc
include tests/fuzz/Makefile.inc
