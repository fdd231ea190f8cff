/* A process that makes one reading, and then writes each page in a copy of itself. So a page can run cycles
 * and change knobs without a trace, a slow one can be ended, and an old reading is freed at no cost. */
#pragma once

#include "tools/web/history.h"
#include "tools/web/messages.h"

enum {
    READING_SECONDS = 600,
    PAGE_SECONDS = 10,
};

/* The reading's error, or ""; whether that is a wrong call; its warnings; and a sample for the history. */
#define READING_MESSAGE "(^ayb^aay@" HISTORY_SAMPLE ")"
/* The status, the title, and the HTML of the page's own part. */
#define PAGE_MESSAGE "(u^ay^ay)"

typedef struct Reader Reader;

/* The caller has one thread. `receive` gets a READING_MESSAGE. The first reader keeps the caller's open
 * files, which the options may name. */
Reader *reader_start(struct event_base *events, History *seen, bool is_first, MessageFunc receive, void *data,
                     GError **error);
/* The process ends when its pages are written. */
void reader_free(Reader *reader);

/* `receive` gets a PAGE_MESSAGE. The address is that of a route. */
bool reader_ask(Reader *reader, const char *address, MessageFunc receive, void *data, GError **error);
