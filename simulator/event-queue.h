/* The events to come, as a binary heap. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Events of one second happen in this order, and then in the order in which they were planned. So a job
 * that ends as its machine leaves is complete. */
typedef enum {
    EVENT_JOB_ENDS,
    EVENT_CLAIM_ENDS,
    EVENT_RETIREMENT_ENDS,
    EVENT_MACHINE_LEAVES,
    EVENT_MACHINE_JOINS,
    EVENT_STREAM_SUBMITS,
    /* The timers of daemons.h, which have a queue of their own. */
    EVENT_DRAINING_ENDS,
    EVENT_DEFRAG_POLLS,
    EVENT_DRAINING_EVICTS,
    EVENT_SCHEDD_ADVERTISES,
} EventKind;

/* Lies within what it concerns, and starts as zeroes. */
typedef struct {
    EventKind kind;
    uint32_t position; /* 0 unless it is planned */
} Event;

typedef struct {
    GArray *heap;
    uint64_t planned;
} EventQueue;

void event_queue_init(EventQueue *events);
void event_queue_clear(EventQueue *events);

/* The event is not yet planned. */
void event_queue_plan(EventQueue *events, Event *event, EventKind kind, int64_t time);
/* Does nothing unless the event is planned. */
void event_queue_cancel(EventQueue *events, Event *event);

/* INT64_MAX if there is none. */
int64_t event_queue_next_time(const EventQueue *events);
/* Takes off the next event if it is due by `now`; otherwise NULL. */
Event *event_queue_take(EventQueue *events, int64_t now);
