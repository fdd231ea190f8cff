/* The events to come, as a binary heap. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Events of one second happen in this order, and then in the order in which they were planned. So a job
 * that ends as its machine leaves is complete. */
typedef enum {
    EVENT_JOB_ENDS,
    EVENT_RETIREMENT_ENDS,
    EVENT_MACHINE_LEAVES,
    EVENT_MACHINE_JOINS,
    EVENT_STREAM_SUBMITS,
} EventKind;

/* Lies within what it concerns, and starts as zeroes. */
typedef struct {
    EventKind kind;
    uint32_t position; /* 0 unless it is planned */
} Event;

typedef struct {
    GArray *heap;
    uint64_t planned;
} Agenda;

void agenda_init(Agenda *agenda);
void agenda_clear(Agenda *agenda);

/* The event is not yet planned. */
void agenda_plan(Agenda *agenda, Event *event, EventKind kind, int64_t time);
/* Does nothing unless the event is planned. */
void agenda_cancel(Agenda *agenda, Event *event);

/* INT64_MAX if there is none. */
int64_t agenda_next_time(const Agenda *agenda);
/* Takes off the next event if it is due by `now`; otherwise NULL. */
Event *agenda_take(Agenda *agenda, int64_t now);
