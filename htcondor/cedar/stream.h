/* A connection that carries CEDAR messages: packets, their encryption, and numbers and strings in them.
 *
 * Calls block, and one thread uses a stream at a time. The first failure sticks: from then on puts do
 * nothing and gets give zero or "", so a dialogue is written straight through and checked where it matters.
 */
#pragma once

#include "htcondor/cedar/crypto.h"
#include "htcondor/cedar/protocol.h"

#include <gio/gio.h>

enum {
    CEDAR_MAX_PACKET = 1024 * 1024,
    CEDAR_MAX_STRING = 16 * 1024 * 1024,
};

typedef struct CedarStream CedarStream;

/* Takes its own reference to the socket. */
CedarStream *cedar_stream_new(GSocket *socket);
void cedar_stream_free(CedarStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CedarStream, cedar_stream_free)

/* It is called once, before the stream is freed, starts over or awaits its close. */
void cedar_set_closing_hook(CedarStream *stream, void (*hook)(const CedarStream *stream, gpointer data),
                            gpointer data);

GSocket *cedar_stream_socket(const CedarStream *stream);
/* From now, the peer may be silent for `silence` seconds at a time, and has `total` seconds in all. */
void cedar_set_timeouts(CedarStream *stream, double silence, double total);
/* How many more bytes of messages the peer may send. There is no bound at first. */
void cedar_set_allowance(CedarStream *stream, size_t bytes);
size_t cedar_allowance(const CedarStream *stream);
/* Whether a connection that was left between messages is still open, with nothing to read. */
bool cedar_stream_is_idle(const CedarStream *stream);

/* Both sides switch between messages. The first encrypted packets vouch for the plain ones before. */
void cedar_encrypt(CedarStream *stream, const CedarKey *key);
bool cedar_is_encrypted(const CedarStream *stream);
/* Whether an encrypted packet has come, and so shown that the peer has the key. */
bool cedar_peer_has_key(const CedarStream *stream);
/* All so far was with a go-between. The real peer starts in the clear, and will not vouch for any of it. */
void cedar_start_over(CedarStream *stream);

/* Returns false. The message must hold no claim id or key. */
bool cedar_fail(CedarStream *stream, CedarError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* False, with a copy of the failure, if there was one. */
bool cedar_check(const CedarStream *stream, GError **error);

void cedar_put_integer(CedarStream *stream, int64_t integer);
/* NULL sends an absent string, which is read as "". */
void cedar_put_string(CedarStream *stream, const char *text);
/* The text has a NUL at text[length]. */
void cedar_put_text(CedarStream *stream, const char *text, size_t length);
void cedar_put_bytes(CedarStream *stream, const void *bytes, size_t count);
/* Ends the message, which may wait in a buffer until the next flush or get. */
void cedar_put_end(CedarStream *stream);
/* Between messages. With encryption the piece is a message, and without it only its bytes. */
void cedar_put_file_piece(CedarStream *stream, const void *bytes, size_t count);
bool cedar_flush(CedarStream *stream);
/* For messages that get no reply: sends no more, and waits for the peer to read them all and hang up. A peer
 * that stays silent is no failure. */
void cedar_await_close(CedarStream *stream);

int64_t cedar_get_integer(CedarStream *stream);
double cedar_get_real(CedarStream *stream);
/* These two are valid until the next get. `length` may be NULL. Bytes are NULL after a failure. */
const char *cedar_get_string(CedarStream *stream, size_t *length);
const uint8_t *cedar_get_bytes(CedarStream *stream, size_t count);
/* Whether the message goes on. */
bool cedar_has_more(CedarStream *stream);
/* Reads to the end of the message, which may be empty, and passes over what a later dialect added. */
bool cedar_get_end(CedarStream *stream);

/* A message that is one number. */
void cedar_put_lone_integer(CedarStream *stream, int64_t integer);
int64_t cedar_get_lone_integer(CedarStream *stream);
