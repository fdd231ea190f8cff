/* What happens to jobs, worded as in HTCondor's event log. An event is stored by the transaction that it
 * tells of, and waits in STORE_EVENTS until a worker has written it (event-outbox.h).
 *
 * These need the lock, and do nothing for a job without a log. */
#pragma once

#include "server/service.h"

/* Needs no lock. */
bool job_has_log(const Ad *job);
/* The whole path of the log that this attribute names; NULL for none. */
char *job_log_path(const Ad *job, const Name *name);

void events_note_submits(Service *service, const Ad *const *jobs, size_t count);
/* Each takes the job as the event leaves it. */
void event_note_start(Service *service, const Ad *job);
void event_note_eviction(Service *service, const Ad *job);
/* Its executor could not go on with it, and it has left its slot. */
void event_note_failure(Service *service, const Ad *job, const char *reason, int code, int subcode);
/* The job has exited, and is to run again. */
void event_note_requeue(Service *service, const Ad *job);
void event_note_completion(Service *service, const Ad *job);
void event_note_removal(Service *service, const Ad *job);
void event_note_hold(Service *service, const Ad *job);
void event_note_release(Service *service, const Ad *job);
void event_note_suspension(Service *service, const Ad *job, bool is_suspended);

/* The number of the latest row. */
int64_t events_latest(const Service *service);
/* Appends a row's events as the log shows them. */
void event_row_print(GString *text, const Ad *row);
