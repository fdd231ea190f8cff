#include "tools/web/messages.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

void message_send(int socket, GVariant *message)
{
    g_autoptr(GVariant) boxed = g_variant_ref_sink(g_variant_new_variant(message));
    FILE *stream = fdopen(socket, "w");
    fwrite(g_variant_get_data(boxed), 1, g_variant_get_size(boxed), stream);
    fclose(stream);
}

typedef struct {
    MessageFunc receive;
    void *data;
} Receiver;

static void on_closed(struct bufferevent *stream, G_GNUC_UNUSED short what, void *data)
{
    g_autofree Receiver *receiver = data;
    struct evbuffer *input = bufferevent_get_input(stream);
    g_autoptr(GBytes) bytes = g_bytes_new(evbuffer_pullup(input, -1), evbuffer_get_length(input));
    bufferevent_free(stream);
    g_autoptr(GVariant) boxed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARIANT, bytes, false));
    g_autoptr(GVariant) message = g_variant_get_variant(boxed);
    /* GLib reads bytes that are cut short as the empty tuple. */
    receiver->receive(g_variant_is_of_type(message, G_VARIANT_TYPE_UNIT) ? NULL : message, receiver->data);
}

void message_await(struct event_base *events, int socket, const char *question, MessageFunc receive,
                   void *data)
{
    evutil_make_socket_nonblocking(socket);
    struct bufferevent *stream = bufferevent_socket_new(events, socket, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(stream, NULL, NULL, on_closed, g_memdup2(&(Receiver){receive, data}, sizeof(Receiver)));
    bufferevent_write(stream, question, strlen(question));
    bufferevent_enable(stream, EV_READ);
}
