#include "simulator/event-queue.h"

enum {
    KIND_SHIFT = 60,
};

/* Position 0 is unused, so that the children of n are 2n and 2n + 1. */
typedef struct {
    int64_t time;
    uint64_t order;
    Event *event;
} Entry;

void agenda_init(Agenda *agenda)
{
    *agenda = (Agenda){.heap = g_array_new(FALSE, FALSE, sizeof(Entry))};
    g_array_set_size(agenda->heap, 1);
}

void agenda_clear(Agenda *agenda)
{
    g_array_unref(agenda->heap);
}

static Entry *entries_of(const Agenda *agenda)
{
    return (Entry *)(void *)agenda->heap->data;
}

static bool precedes(const Entry *a, const Entry *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void put(Entry *entries, uint32_t position, Entry entry)
{
    entries[position] = entry;
    entry.event->position = position;
}

/* Finds the entry's place, given a hole. */
static void settle(Agenda *agenda, uint32_t hole, Entry entry)
{
    Entry *entries = entries_of(agenda);
    for (; hole > 1 && precedes(&entry, &entries[hole / 2]); hole /= 2)
        put(entries, hole, entries[hole / 2]);
    for (uint32_t child; (child = 2 * hole) < agenda->heap->len; hole = child) {
        child += child + 1 < agenda->heap->len && precedes(&entries[child + 1], &entries[child]);
        if (!precedes(&entries[child], &entry))
            break;
        put(entries, hole, entries[child]);
    }
    put(entries, hole, entry);
}

void agenda_plan(Agenda *agenda, Event *event, EventKind kind, int64_t time)
{
    event->kind = kind;
    g_array_set_size(agenda->heap, agenda->heap->len + 1);
    settle(agenda, agenda->heap->len - 1,
           (Entry){time, (uint64_t)kind << KIND_SHIFT | agenda->planned++, event});
}

void agenda_cancel(Agenda *agenda, Event *event)
{
    uint32_t hole = event->position;
    if (hole == 0)
        return;
    event->position = 0;
    Entry last = entries_of(agenda)[agenda->heap->len - 1];
    g_array_set_size(agenda->heap, agenda->heap->len - 1);
    if (hole < agenda->heap->len)
        settle(agenda, hole, last);
}

int64_t agenda_next_time(const Agenda *agenda)
{
    return agenda->heap->len > 1 ? entries_of(agenda)[1].time : INT64_MAX;
}

Event *agenda_take(Agenda *agenda, int64_t now)
{
    if (agenda_next_time(agenda) > now)
        return NULL;
    Event *event = entries_of(agenda)[1].event;
    agenda_cancel(agenda, event);
    return event;
}
