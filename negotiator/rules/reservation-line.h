/* The jobs that have waited long enough to reserve while their submitter is under its share: the longest wait
 * first, then by the submitter's name and in queue order. */
#pragma once

#include "negotiator/rules/slot-holds.h"

/* NULL if there is no such job. `paused` has a window for each that is to be passed over. The context owns
 * the line, and the reservations that it gives. */
ReservationLine *line_new(const RuleContext *context, const ReservationSettings *settings,
                          const Windows *paused);
guint line_submitter_count(const ReservationLine *line);

/* NULL at the end. It has no holds when it is first given. */
Reservation *line_first(ReservationLine *line);
void line_drop_first(ReservationLine *line);
/* Leaves out the later one-core jobs of the first's submitter. */
void line_pass_over_small_jobs(ReservationLine *line);
/* The first and all the rest of its submitter's leave the line, until line_readmit() puts them back. */
void line_excuse_first(ReservationLine *line);
void line_readmit(ReservationLine *line);

Reservation *reservation_new(const JobRun *run, int64_t since);
/* With its holds. */
void reservation_free(void *data);
/* For sorting Reservation pointers into the line's order. */
int reservations_compare(const void *left, const void *right);
void reservation_pause(const Reservation *reservation, Windows *paused);
bool run_is_paused(const JobRun *run, const Windows *paused);
/* Whether it asks for one core, and has no say in where its threads and other jobs go. */
bool job_is_small(const RuleContext *context, const Job *job);
