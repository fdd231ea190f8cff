/* Keeps a reader with the latest reading of the source. It alone decides when the source is read, so the
 * number of people who look makes no difference to a pool. */
#pragma once

#include "tools/web/reader.h"

typedef struct {
    int64_t id;    /* no other reading has it */
    int64_t dated; /* when the pool was asked, or the oldest file of ads was saved */
} ReadingDate;

typedef struct {
    Reader *reader;
    ReadingDate date;
    char *problem; /* why the last attempt gave no newer reading, or NULL */

    /* Private. */
    struct event_base *events;
    struct event *timer;
    int64_t interval;
    History *seen;
    Reader *next; /* while it reads */
    ReadingDate next_date;
    int64_t next_started;          /* by the monotonic clock */
    int64_t last_took;             /* in seconds; 0 if it failed */
    char *files_read, *files_seen; /* their sizes and times, at the last reading and at the last look */
    GError *first_failure;
} Follower;

/* Runs the loop until the first reading is made, and fails if that does. */
Follower *follower_new(struct event_base *events, int64_t interval, GError **error);
void follower_free(Follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)

/* For how many seconds the reading under way has lasted; 0 if there is none. */
int64_t follower_waited(const Follower *follower);
/* For when its reader has gone: files are read again though they are unchanged. */
void follower_forget_files(Follower *follower);
