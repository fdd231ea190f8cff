/* What the server and its processes send each other: one GVariant on a socket, which the sender then closes.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>

/* Takes a floating reference. Blocks. */
void message_send(int socket, GVariant *message);

/* The message is NULL if the sender ended without one. */
typedef void (*MessageFunc)(GVariant *message, void *data);
/* Takes over the socket, writes the question to it, and calls back from the event loop. */
void message_await(struct event_base *events, int socket, const char *question, MessageFunc receive,
                   void *data);
