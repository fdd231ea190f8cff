/* A lock that threads get in the order in which they asked for it. */
#pragma once

#include <glib.h>
#include <pthread.h>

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
void ticket_unlock(TicketLock *tickets);

/* g_autoptr(HeldTicketLock) holds it to the end of the block. */
typedef TicketLock HeldTicketLock;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeldTicketLock, ticket_unlock)
