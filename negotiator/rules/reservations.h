/* What reports read of reservations.
 *
 * The rule's notes have one ad for each held slot: Slot, Submitter, JobId, Jobs, WaitingSince, HeldSince,
 * IdleCpus, and IdleCoreSeconds as of Updated; Contested, if it is (see SlotHold); and ForDebtTo, if it is
 * held for a debt, with JobStarted if the cycle started one of its jobs there. Each such debt has an ad with
 * OwedTo, Promise, Owed and Held. One more has the idle cores and seconds of all. */
#pragma once

#include "negotiator/accountant/ledger.h"

#define RESERVATION_RULE "reservation"

/* The core-hours for which held cores have stood idle up to `now`: under one note, or in all. */
double reservation_note_idle_core_hours(Evaluator *evaluator, const Ad *note, int64_t now);
double reservation_idle_core_hours(const Ledger *ledger, int64_t now);
