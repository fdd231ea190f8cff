#include "simulator/event-queue.h"

enum {
    KIND_SHIFT = 60,
};

/* Position 0 is unused, so that the children of n are 2n and 2n + 1. */
typedef struct {
    int64_t time;
    uint64_t order;
    Event *event;
} QueuedEvent;

void event_queue_init(EventQueue *events)
{
    *events = (EventQueue){.heap = g_array_new(FALSE, FALSE, sizeof(QueuedEvent))};
    g_array_set_size(events->heap, 1);
}

void event_queue_clear(EventQueue *events)
{
    g_array_unref(events->heap);
}

static QueuedEvent *entries_of(const EventQueue *events)
{
    return (QueuedEvent *)(void *)events->heap->data;
}

static bool precedes(const QueuedEvent *a, const QueuedEvent *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void put(QueuedEvent *entries, uint32_t position, QueuedEvent entry)
{
    entries[position] = entry;
    entry.event->position = position;
}

/* Finds the entry's place, given a hole. */
static void settle(EventQueue *events, uint32_t hole, QueuedEvent entry)
{
    QueuedEvent *entries = entries_of(events);
    for (; hole > 1 && precedes(&entry, &entries[hole / 2]); hole /= 2)
        put(entries, hole, entries[hole / 2]);
    for (uint32_t child; (child = 2 * hole) < events->heap->len; hole = child) {
        child += child + 1 < events->heap->len && precedes(&entries[child + 1], &entries[child]);
        if (!precedes(&entries[child], &entry))
            break;
        put(entries, hole, entries[child]);
    }
    put(entries, hole, entry);
}

void event_queue_plan(EventQueue *events, Event *event, EventKind kind, int64_t time)
{
    g_assert(event->position == 0);
    event->kind = kind;
    g_array_set_size(events->heap, events->heap->len + 1);
    settle(events, events->heap->len - 1,
           (QueuedEvent){time, (uint64_t)kind << KIND_SHIFT | events->planned++, event});
}

void event_queue_cancel(EventQueue *events, Event *event)
{
    uint32_t hole = event->position;
    if (hole == 0)
        return;
    g_assert(entries_of(events)[hole].event == event);
    event->position = 0;
    QueuedEvent last = entries_of(events)[events->heap->len - 1];
    g_array_set_size(events->heap, events->heap->len - 1);
    if (hole < events->heap->len)
        settle(events, hole, last);
}

int64_t event_queue_next_time(const EventQueue *events)
{
    return events->heap->len > 1 ? entries_of(events)[1].time : INT64_MAX;
}

Event *event_queue_take(EventQueue *events, int64_t now)
{
    if (event_queue_next_time(events) > now)
        return NULL;
    Event *event = entries_of(events)[1].event;
    event_queue_cancel(events, event);
    return event;
}
