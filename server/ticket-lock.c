#include "server/ticket-lock.h"

TicketLock *ticket_lock(TicketLock *tickets)
{
    pthread_mutex_lock(&tickets->lock);
    for (unsigned own = tickets->asked++; tickets->current != own;)
        pthread_cond_wait(&tickets->ended, &tickets->lock);
    pthread_mutex_unlock(&tickets->lock);
    return tickets;
}

bool ticket_try_lock(TicketLock *tickets)
{
    pthread_mutex_lock(&tickets->lock);
    bool is_free = tickets->asked == tickets->current;
    tickets->asked += is_free;
    pthread_mutex_unlock(&tickets->lock);
    return is_free;
}

void ticket_unlock(TicketLock *tickets)
{
    pthread_mutex_lock(&tickets->lock);
    tickets->current++;
    pthread_cond_broadcast(&tickets->ended);
    pthread_mutex_unlock(&tickets->lock);
}
