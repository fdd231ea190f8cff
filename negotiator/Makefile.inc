libnegotiator_a_SOURCES = \
	negotiator/accountant/leases.c negotiator/accountant/leases.h \
	negotiator/accountant/ledger-ads.c \
	negotiator/accountant/ledger-private.h \
	negotiator/accountant/ledger.c negotiator/accountant/ledger.h \
	negotiator/ads/ad-checker.c negotiator/ads/ad-checker.h \
	negotiator/ads/attributes.c negotiator/ads/attributes.def negotiator/ads/attributes.h \
	negotiator/ads/defaults.c negotiator/ads/defaults.h \
	negotiator/ads/job-ids.c negotiator/ads/job-ids.h \
	negotiator/ads/requests.c negotiator/ads/requests.h \
	negotiator/cycle/batch-model.c \
	negotiator/cycle/batch-offers.c negotiator/cycle/batch-offers.h \
	negotiator/cycle/batch-plan.c \
	negotiator/cycle/batch-waiting.c \
	negotiator/cycle/batch.c negotiator/cycle/batch.h \
	negotiator/cycle/cycle-private.h \
	negotiator/cycle/cycle.c negotiator/cycle/cycle.h \
	negotiator/cycle/gpu-weight.c \
	negotiator/cycle/matches.c \
	negotiator/cycle/pie.c negotiator/cycle/pie.h \
	negotiator/cycle/quota.c negotiator/cycle/quota.h \
	negotiator/cycle/reasons.c \
	negotiator/cycle/refused-queues.c negotiator/cycle/refused-queues.h \
	negotiator/cycle/room.c negotiator/cycle/room.h \
	negotiator/cycle/roster.c negotiator/cycle/roster.h \
	negotiator/cycle/rounds.c \
	negotiator/cycle/rule-calls.c \
	negotiator/cycle/sample-offers.c negotiator/cycle/sample-offers.h \
	negotiator/cycle/schedd-limits.c negotiator/cycle/schedd-limits.h \
	negotiator/cycle/search.c \
	negotiator/cycle/slot-places.c \
	negotiator/cycle/submitters.c \
	negotiator/cycle/turn.c \
	negotiator/explain/analysis.c negotiator/explain/analysis.h \
	negotiator/explain/conflict.c negotiator/explain/conflict.h \
	negotiator/explain/describe.c \
	negotiator/explain/empty-machines.c negotiator/explain/empty-machines.h \
	negotiator/explain/nearest.c negotiator/explain/nearest.h \
	negotiator/explain/no-offer.c negotiator/explain/no-offer.h \
	negotiator/explain/passing.c negotiator/explain/passing.h \
	negotiator/driver/claim.c negotiator/driver/claim.h \
	negotiator/driver/clock-step.c negotiator/driver/clock-step.h \
	negotiator/driver/driver.c negotiator/driver/driver.h \
	negotiator/driver/advertised-slots.c negotiator/driver/advertised-slots.h \
	negotiator/driver/grants.c negotiator/driver/grants.h \
	negotiator/driver/local-universes.c negotiator/driver/local-universes.h \
	negotiator/driver/pool-clock.c negotiator/driver/pool-clock.h \
	negotiator/driver/restart.c negotiator/driver/restart.h \
	negotiator/driver/schedule.c negotiator/driver/schedule.h \
	negotiator/driver/warnings.c negotiator/driver/warnings.h \
	negotiator/match/draws.h \
	negotiator/match/emptied.c negotiator/match/emptied.h \
	negotiator/match/fit.c negotiator/match/fit.h \
	negotiator/match/least-amounts.c negotiator/match/least-amounts.h \
	negotiator/match/matcher-private.h \
	negotiator/match/matcher.c negotiator/match/matcher.h \
	negotiator/match/offer.c \
	negotiator/match/pslots-private.h negotiator/match/pslots.c negotiator/match/pslots.h \
	negotiator/match/risks.c negotiator/match/risks.h \
	negotiator/match/runaway.c negotiator/match/runaway.h \
	negotiator/match/scan.c \
	negotiator/match/set-aside.c negotiator/match/set-aside.h \
	negotiator/match/trials.c negotiator/match/trials.h \
	negotiator/match/vain-searches.c \
	negotiator/match/index/bars.c \
	negotiator/match/index/bounds.c \
	negotiator/match/index/claim-classes.c negotiator/match/index/claim-classes.h \
	negotiator/match/index/closed-leaves.c \
	negotiator/match/index/columns.c \
	negotiator/match/index/deferred-claims.c negotiator/match/index/deferred-claims.h \
	negotiator/match/index/device-lists.c negotiator/match/index/device-lists.h \
	negotiator/match/index/eval-texts.c negotiator/match/index/eval-texts.h \
	negotiator/match/index/fold.c negotiator/match/index/fold.h \
	negotiator/match/index/formula.c negotiator/match/index/formula.h \
	negotiator/match/index/grouping.c \
	negotiator/match/index/index-private.h \
	negotiator/match/index/indexed-slots.c \
	negotiator/match/index/intern.c negotiator/match/index/intern.h \
	negotiator/match/index/invariants.c \
	negotiator/match/index/job-reads.c negotiator/match/index/job-reads.h \
	negotiator/match/index/kernels.c negotiator/match/index/kernels.h \
	negotiator/match/index/lanes.c negotiator/match/index/lanes.h \
	negotiator/match/index/leaf.c \
	negotiator/match/index/partial-eval.c negotiator/match/index/partial-eval.h \
	negotiator/match/index/patterns.c negotiator/match/index/patterns.h \
	negotiator/match/index/plan.c \
	negotiator/match/index/postings.c \
	negotiator/match/index/pslot-bounds.c negotiator/match/index/pslot-bounds.h \
	negotiator/match/index/pslot-index.c \
	negotiator/match/index/ranges.c \
	negotiator/match/index/refused-leaves.c negotiator/match/index/refused-leaves.h \
	negotiator/match/index/run.c \
	negotiator/match/index/search.c negotiator/match/index/search.h \
	negotiator/match/index/section.c negotiator/match/index/section.h \
	negotiator/match/index/streak.c \
	negotiator/match/index/traced-expr.c negotiator/match/index/traced-expr.h \
	negotiator/match/index/walk.c \
	negotiator/packing/assignment.c \
	negotiator/packing/linear-program.c negotiator/packing/linear-program.h \
	negotiator/packing/packing.c negotiator/packing/packing.h \
	negotiator/packing/patterns.c negotiator/packing/patterns.h \
	negotiator/policy/groups.c negotiator/policy/groups.h \
	negotiator/policy/policy.c negotiator/policy/policy.h \
	negotiator/pool/ad-index.c negotiator/pool/ad-index.h \
	negotiator/pool/autoclusters.c \
	negotiator/pool/classes.h \
	negotiator/pool/clauses.c negotiator/pool/clauses.h \
	negotiator/pool/hash.h \
	negotiator/pool/idle-queue.c \
	negotiator/pool/invariants.c \
	negotiator/pool/jobs.c \
	negotiator/pool/layout-cache.c negotiator/pool/layout-cache.h \
	negotiator/pool/match-policy.h \
	negotiator/pool/measured.c negotiator/pool/measured.h \
	negotiator/pool/pool-private.h \
	negotiator/pool/pool.c negotiator/pool/pool.h \
	negotiator/pool/prefetch.h \
	negotiator/pool/references.c negotiator/pool/references.h \
	negotiator/pool/region.c negotiator/pool/region.h \
	negotiator/pool/resources.c negotiator/pool/resources.h \
	negotiator/pool/running-jobs.c negotiator/pool/running-jobs.h \
	negotiator/pool/signature.c negotiator/pool/signature.h \
	negotiator/pool/sized-jobs.c negotiator/pool/sized-jobs.h \
	negotiator/pool/slot-classes.c \
	negotiator/pool/slot-names.c negotiator/pool/slot-names.h \
	negotiator/pool/slots.c \
	negotiator/pool/submitter-figures.c negotiator/pool/submitter-figures.h \
	negotiator/pool/tallies.c negotiator/pool/tallies.h \
	negotiator/rebalance/rebalance.c negotiator/rebalance/rebalance.h \
	negotiator/rebalance/what-if.c negotiator/rebalance/what-if.h \
	negotiator/result/result-ads.c negotiator/result/result-ads.h \
	negotiator/result/result.c negotiator/result/result.h \
	negotiator/rules/affinity.c negotiator/rules/affinity.h \
	negotiator/rules/alike-jobs.c negotiator/rules/alike-jobs.h \
	negotiator/rules/blocked-slots.c negotiator/rules/blocked-slots.h \
	negotiator/rules/concurrency.c \
	negotiator/rules/context.c negotiator/rules/context.h \
	negotiator/rules/cool-down.c \
	negotiator/rules/cycle-services.h \
	negotiator/rules/debt-holds.c \
	negotiator/rules/debts.c negotiator/rules/debts.h \
	negotiator/rules/demand.c negotiator/rules/demand.h \
	negotiator/rules/demand-sample.c negotiator/rules/demand-sample.h \
	negotiator/rules/gang-attempts.c \
	negotiator/rules/gang-domains.c negotiator/rules/gang-domains.h \
	negotiator/rules/gang-leaders.c negotiator/rules/gang-leaders.h \
	negotiator/rules/gang-members.c negotiator/rules/gang-members.h \
	negotiator/rules/gangs-private.h \
	negotiator/rules/gangs.c negotiator/rules/gangs.h \
	negotiator/rules/gpus.c negotiator/rules/gpus.h \
	negotiator/rules/heap.h \
	negotiator/rules/hold-choice-private.h \
	negotiator/rules/hold-outlook.c negotiator/rules/hold-outlook.h \
	negotiator/rules/hold-plan.c negotiator/rules/hold-plan.h \
	negotiator/rules/hold-sites.c negotiator/rules/hold-sites.h \
	negotiator/rules/load.c \
	negotiator/rules/machine-kinds.c negotiator/rules/machine-kinds.h \
	negotiator/rules/max-jobs.c \
	negotiator/rules/note-lists.h \
	negotiator/rules/one-per-machine.c \
	negotiator/rules/parallel.c \
	negotiator/rules/peer-tree.c negotiator/rules/peer-tree.h \
	negotiator/rules/peers.c negotiator/rules/peers.h \
	negotiator/rules/pending.c \
	negotiator/rules/reservation-line.c negotiator/rules/reservation-line.h \
	negotiator/rules/reservation-times.c \
	negotiator/rules/reservations.c negotiator/rules/reservations.h \
	negotiator/rules/rule.h \
	negotiator/rules/rules.c negotiator/rules/rules.h \
	negotiator/rules/rules.def \
	negotiator/rules/running-limit.c \
	negotiator/rules/scarcity.c negotiator/rules/scarcity.h \
	negotiator/rules/set-aside.c negotiator/rules/set-aside.h \
	negotiator/rules/slot-holds.c negotiator/rules/slot-holds.h \
	negotiator/rules/start-limits.c \
	negotiator/rules/support.c negotiator/rules/support.h \
	negotiator/rules/term-ranges.c negotiator/rules/term-ranges.h \
	negotiator/rules/threads.c \
	negotiator/rules/topology.c negotiator/rules/topology.h \
	negotiator/rules/windows.c negotiator/rules/windows.h

.PHONY: attributes-doc
attributes-doc: haggle$(EXEEXT)
	./haggle config --attribute-types >$(top_srcdir)/docs/attributes.md
