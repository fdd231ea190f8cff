/* Has the reader write a few pages at a time, and each only once for a reading however many ask for it. */
#pragma once

#include "tools/web/follower.h"
#include "tools/web/page.h"

/* A page's own part, without the menu around it. */
typedef struct {
    HttpStatus status;
    char *title;
    char *html;
    ReadingDate date;
} PageContent;

typedef void (*PageFunc)(const PageContent *content, void *request, void *data);

typedef struct PageQueue PageQueue;

PageQueue *page_queue_new(Follower *follower, PageFunc answer, void *data);
void page_queue_free(PageQueue *queue);

/* Calls `answer` once for the request, now or from the event loop. */
void page_queue_ask(PageQueue *queue, const char *address, bool is_what_if, void *request);
