/* A lock that threads get in the order in which they asked for it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    unsigned asked, current;
} TicketLock;

#define TICKET_LOCK_INITIALIZER                                              \
    {                                                                        \
        .lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER \
    }

TicketLock *ticket_lock(TicketLock *tickets);
/* False, at once, if it would have to wait. */
bool ticket_try_lock(TicketLock *tickets);
void ticket_unlock(TicketLock *tickets);
