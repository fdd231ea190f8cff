#include "htcondor/cedar/stream.h"

#include <math.h>
#include <string.h>

G_DEFINE_QUARK(cedar - error - quark, cedar_error)

enum {
    HEADER_SIZE = 5,
    ABSENT = 0xAD, /* a string that is absent: this one byte, with no NUL */
    DIGEST_SIZE = 32,
    SEND_SIZE = 64 * 1024,
    RECEIVE_SIZE = 64 * 1024,
    /* A handshake is far shorter, so a connection that gets this far in the clear stays so. */
    MAX_TRANSCRIPT = 1024 * 1024,
};

/* Bytes are added at `end` and taken from `start`. */
typedef struct {
    uint8_t *data;
    size_t start, end, capacity;
} ByteQueue;

typedef struct {
    ByteQueue packets; /* as on the wire */
    ByteQueue message; /* plain text of the current message */
    CedarCipher *cipher;
    GChecksum *transcript;
    size_t transcript_size;
    uint8_t digest[DIGEST_SIZE];
} Direction;

struct CedarStream {
    GSocket *socket;
    GError *failure;
    Direction in, out;
    GByteArray *associated;
    bool last_packet_read;
    size_t allowance;
    gint64 silence, deadline; /* microseconds */
    void (*closing_hook)(const CedarStream *stream, gpointer data);
    gpointer closing_data;
};

static size_t queue_size(const ByteQueue *queue)
{
    return queue->end - queue->start;
}

static uint8_t *queue_reserve(ByteQueue *queue, size_t count)
{
    if (queue->start > 0 && (queue->start == queue->end || queue->end + count > queue->capacity)) {
        memmove(queue->data, queue->data + queue->start, queue_size(queue));
        queue->end -= queue->start;
        queue->start = 0;
    }
    if (queue->data == NULL || queue->end + count > queue->capacity) {
        queue->capacity = 2 * (queue->end + count) + 1;
        queue->data = g_realloc(queue->data, queue->capacity);
    }
    return queue->data + queue->end;
}

static uint8_t *queue_extend(ByteQueue *queue, size_t count)
{
    uint8_t *room = queue_reserve(queue, count);
    queue->end += count;
    return room;
}

static const uint8_t *queue_take(ByteQueue *queue, size_t count)
{
    queue->start += count;
    return queue->data + queue->start - count;
}

CedarStream *cedar_stream_new(GSocket *socket)
{
    CedarStream *stream = g_new0(CedarStream, 1);
    stream->socket = g_object_ref(socket);
    stream->in.transcript = g_checksum_new(G_CHECKSUM_SHA256);
    stream->out.transcript = g_checksum_new(G_CHECKSUM_SHA256);
    stream->associated = g_byte_array_new();
    stream->allowance = SIZE_MAX;
    queue_reserve(&stream->in.message, 0);
    g_socket_set_timeout(socket, 0);
    cedar_set_timeouts(stream, 20, 20);
    return stream;
}

static void direction_clear(Direction *direction)
{
    g_free(direction->packets.data);
    g_free(direction->message.data);
    g_clear_pointer(&direction->cipher, cedar_cipher_free);
    g_checksum_free(direction->transcript);
}

void cedar_set_closing_hook(CedarStream *stream, void (*hook)(const CedarStream *stream, gpointer data),
                            gpointer data)
{
    stream->closing_hook = hook;
    stream->closing_data = data;
}

static void call_closing_hook(CedarStream *stream)
{
    if (stream->closing_hook != NULL)
        stream->closing_hook(stream, stream->closing_data);
    stream->closing_hook = NULL;
}

void cedar_stream_free(CedarStream *stream)
{
    call_closing_hook(stream);
    direction_clear(&stream->in);
    direction_clear(&stream->out);
    g_byte_array_unref(stream->associated);
    g_clear_error(&stream->failure);
    g_object_unref(stream->socket);
    g_free(stream);
}

GSocket *cedar_stream_socket(const CedarStream *stream)
{
    return stream->socket;
}

static gint64 microseconds(double seconds)
{
    return (gint64)(CLAMP(seconds, 0, 1e6) * G_USEC_PER_SEC);
}

void cedar_set_timeouts(CedarStream *stream, double silence, double total)
{
    stream->silence = microseconds(silence);
    stream->deadline = g_get_monotonic_time() + microseconds(total);
}

void cedar_set_allowance(CedarStream *stream, size_t bytes)
{
    stream->allowance = bytes;
}

size_t cedar_allowance(const CedarStream *stream)
{
    return stream->allowance;
}

bool cedar_stream_is_idle(const CedarStream *stream)
{
    return stream->failure == NULL && queue_size(&stream->in.packets) == 0 &&
           g_socket_condition_check(stream->socket, G_IO_IN) == 0;
}

bool cedar_fail(CedarStream *stream, CedarError code, const char *format, ...)
{
    if (stream->failure == NULL) {
        va_list arguments;
        va_start(arguments, format);
        stream->failure = g_error_new_valist(CEDAR_ERROR, (int)code, format, arguments);
        va_end(arguments);
    }
    return false;
}

bool cedar_check(const CedarStream *stream, GError **error)
{
    if (stream->failure != NULL && error != NULL)
        *error = g_error_copy(stream->failure);
    return stream->failure == NULL;
}

static void transcribe(Direction *direction, const uint8_t *packet, size_t size)
{
    if (direction->transcript_size < MAX_TRANSCRIPT) {
        g_checksum_update(direction->transcript, packet, (gssize)size);
        direction->transcript_size += size;
    }
}

static void start_direction_over(Direction *direction)
{
    g_clear_pointer(&direction->cipher, cedar_cipher_free);
    g_checksum_reset(direction->transcript);
    direction->transcript_size = 0;
    memset(direction->digest, 0, DIGEST_SIZE);
}

void cedar_start_over(CedarStream *stream)
{
    call_closing_hook(stream);
    start_direction_over(&stream->in);
    start_direction_over(&stream->out);
}

static void start_cipher(Direction *direction, const CedarKey *key, bool sealing)
{
    size_t size = DIGEST_SIZE;
    if (direction->transcript_size > 0)
        g_checksum_get_digest(direction->transcript, direction->digest, &size);
    direction->cipher = cedar_cipher_new(key, sealing);
}

void cedar_encrypt(CedarStream *stream, const CedarKey *key)
{
    start_cipher(&stream->in, key, false);
    start_cipher(&stream->out, key, true);
}

bool cedar_is_encrypted(const CedarStream *stream)
{
    return stream->in.cipher != NULL;
}

bool cedar_peer_has_key(const CedarStream *stream)
{
    return stream->failure == NULL && cedar_is_encrypted(stream) && cedar_cipher_started(stream->in.cipher);
}

static bool apply_cipher(CedarStream *stream, const Direction *direction, const uint8_t *header,
                         const uint8_t *in, size_t plain_size, uint8_t *out)
{
    GByteArray *associated = g_byte_array_set_size(stream->associated, 0);
    if (!cedar_cipher_started(direction->cipher)) {
        const Direction *opposite = direction == &stream->in ? &stream->out : &stream->in;
        g_byte_array_append(associated, direction->digest, DIGEST_SIZE);
        g_byte_array_append(associated, opposite->digest, DIGEST_SIZE);
    }
    g_byte_array_append(associated, header, HEADER_SIZE);
    return cedar_cipher_apply(direction->cipher, associated, in, plain_size, out) ||
           cedar_fail(stream, CEDAR_ERROR_SECURITY, "a packet failed its integrity check");
}

static bool wait_for(CedarStream *stream, GIOCondition condition)
{
    gint64 patience = MIN(stream->silence, stream->deadline - g_get_monotonic_time());
    if (patience > 0 && g_socket_condition_timed_wait(stream->socket, condition, patience, NULL, NULL))
        return true;
    stream->failure = g_error_new_literal(G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "timed out");
    return false;
}

/* One send or receive, once the socket is ready. It may move no bytes. */
static size_t transfer(CedarStream *stream, GIOCondition direction, uint8_t *bytes, size_t count)
{
    if (!wait_for(stream, direction))
        return 0;
    g_autoptr(GError) error = NULL;
    gssize moved =
        direction == G_IO_IN
            ? g_socket_receive_with_blocking(stream->socket, (char *)bytes, count, false, NULL, &error)
            : g_socket_send_with_blocking(stream->socket, (char *)bytes, count, false, NULL, &error);
    if (moved > 0)
        return (size_t)moved;
    if (!g_error_matches(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
        cedar_fail(stream, CEDAR_ERROR_CLOSED, "the peer closed the connection");
    return 0;
}

bool cedar_flush(CedarStream *stream)
{
    ByteQueue *packets = &stream->out.packets;
    while (stream->failure == NULL && queue_size(packets) > 0)
        packets->start += transfer(stream, G_IO_OUT, packets->data + packets->start, queue_size(packets));
    return stream->failure == NULL;
}

void cedar_await_close(CedarStream *stream)
{
    if (!cedar_flush(stream))
        return;
    /* First, or the hook would take the hanging up for a refusal. */
    call_closing_hook(stream);
    if (g_socket_shutdown(stream->socket, false, true, NULL) && !wait_for(stream, G_IO_IN))
        g_clear_error(&stream->failure);
}

static void write_packet(CedarStream *stream, size_t plain_size, bool last)
{
    Direction *out = &stream->out;
    const uint8_t *plain = queue_take(&out->message, plain_size);
    size_t size = plain_size + (out->cipher != NULL ? cedar_cipher_overhead(out->cipher) : 0);
    uint8_t *packet = queue_extend(&out->packets, HEADER_SIZE + size);
    uint32_t wire_size = g_htonl((uint32_t)size);
    packet[0] = last;
    memcpy(packet + 1, &wire_size, sizeof wire_size);
    if (out->cipher != NULL) {
        apply_cipher(stream, out, packet, plain, plain_size, packet + HEADER_SIZE);
    } else {
        memcpy(packet + HEADER_SIZE, plain, plain_size);
        transcribe(out, packet, HEADER_SIZE + size);
    }
    if (queue_size(&out->packets) >= SEND_SIZE)
        cedar_flush(stream);
}

void cedar_put_bytes(CedarStream *stream, const void *bytes, size_t count)
{
    if (stream->failure != NULL || count == 0)
        return;
    memcpy(queue_extend(&stream->out.message, count), bytes, count);
    while (queue_size(&stream->out.message) > SEND_SIZE)
        write_packet(stream, SEND_SIZE, false);
}

void cedar_put_end(CedarStream *stream)
{
    if (stream->failure != NULL)
        return;
    queue_reserve(&stream->out.message, 0);
    write_packet(stream, queue_size(&stream->out.message), true);
}

void cedar_put_file_piece(CedarStream *stream, const void *bytes, size_t count)
{
    if (cedar_is_encrypted(stream)) {
        cedar_put_bytes(stream, bytes, count);
        cedar_put_end(stream);
    } else if (stream->failure == NULL) {
        memcpy(queue_extend(&stream->out.packets, count), bytes, count);
        cedar_flush(stream);
    }
}

void cedar_put_integer(CedarStream *stream, int64_t integer)
{
    uint64_t wire = GUINT64_TO_BE((uint64_t)integer);
    cedar_put_bytes(stream, &wire, sizeof wire);
}

void cedar_put_text(CedarStream *stream, const char *text, size_t length)
{
    if (cedar_is_encrypted(stream))
        cedar_put_integer(stream, (int64_t)length + 1);
    cedar_put_bytes(stream, text, length + 1);
}

void cedar_put_string(CedarStream *stream, const char *text)
{
    static const uint8_t absent = ABSENT;
    if (text != NULL)
        cedar_put_text(stream, text, strlen(text));
    else
        cedar_put_text(stream, (const char *)&absent, 0);
}

static const uint8_t *peek_wire(CedarStream *stream, size_t count)
{
    ByteQueue *packets = &stream->in.packets;
    while (queue_size(packets) < count && cedar_flush(stream)) {
        size_t room = MAX(count - queue_size(packets), RECEIVE_SIZE);
        uint8_t *end = queue_reserve(packets, room);
        packets->end += transfer(stream, G_IO_IN, end, room);
    }
    return stream->failure == NULL ? packets->data + packets->start : NULL;
}

static bool read_packet(CedarStream *stream)
{
    Direction *in = &stream->in;
    if (stream->last_packet_read)
        return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "a message ended early");
    const uint8_t *packet = peek_wire(stream, HEADER_SIZE);
    if (packet == NULL)
        return false;
    uint32_t size = 0;
    memcpy(&size, packet + 1, sizeof size);
    size = g_ntohl(size);
    size_t overhead = in->cipher != NULL ? cedar_cipher_overhead(in->cipher) : 0;
    if (packet[0] > 1 || size > CEDAR_MAX_PACKET || size < overhead)
        return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "the peer does not speak HTCondor's protocol");
    if (size > stream->allowance)
        return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "the peer sent more than the limit");
    if (peek_wire(stream, HEADER_SIZE + size) == NULL)
        return false;

    stream->allowance -= size;
    packet = queue_take(&in->packets, HEADER_SIZE + size);
    stream->last_packet_read = packet[0];
    uint8_t *plain = queue_extend(&in->message, size - overhead);
    if (in->cipher != NULL)
        return apply_cipher(stream, in, packet, packet + HEADER_SIZE, size - overhead, plain);
    memcpy(plain, packet + HEADER_SIZE, size);
    transcribe(in, packet, HEADER_SIZE + size);
    return true;
}

const uint8_t *cedar_get_bytes(CedarStream *stream, size_t count)
{
    if (count > CEDAR_MAX_STRING)
        cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "a string is longer than %d bytes", CEDAR_MAX_STRING);
    while (stream->failure == NULL && queue_size(&stream->in.message) < count)
        read_packet(stream);
    return stream->failure == NULL ? queue_take(&stream->in.message, count) : NULL;
}

int64_t cedar_get_integer(CedarStream *stream)
{
    uint64_t wire = 0;
    const uint8_t *bytes = cedar_get_bytes(stream, sizeof wire);
    if (bytes != NULL)
        memcpy(&wire, bytes, sizeof wire);
    return (int64_t)GUINT64_FROM_BE(wire);
}

double cedar_get_real(CedarStream *stream)
{
    double fraction = (double)cedar_get_integer(stream) / INT32_MAX;
    int64_t exponent = cedar_get_integer(stream);
    /* The wire keeps 31 bits, cut and not rounded, so 42 comes as 41.99999999. */
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, "%.8g", ldexp(fraction, (int)CLAMP(exponent, -4096, 4096)));
    return g_ascii_strtod(digits, NULL);
}

/* Reads on to the next NUL, and counts the bytes up to and with it. */
static size_t measure_string(CedarStream *stream)
{
    const ByteQueue *message = &stream->in.message;
    size_t searched = 0;
    do {
        const uint8_t *start = message->data + message->start;
        if (queue_size(message) > 0 && *start == ABSENT)
            return 1;
        const uint8_t *nul = memchr(start + searched, '\0', queue_size(message) - searched);
        if (nul != NULL)
            return (size_t)(nul - start) + 1;
        searched = queue_size(message);
    } while (searched <= CEDAR_MAX_STRING && read_packet(stream));
    return searched;
}

const char *cedar_get_string(CedarStream *stream, size_t *length)
{
    size_t size = cedar_is_encrypted(stream) ? (size_t)cedar_get_integer(stream) : measure_string(stream);
    const char *text = (const char *)cedar_get_bytes(stream, size);
    if (text == NULL || size == 0 || text[size - 1] != '\0') {
        if (text == NULL || size != 1 || (uint8_t)*text != ABSENT)
            cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "a string has no end");
        text = "";
        size = 1;
    }
    if (length != NULL)
        *length = size - 1;
    return text;
}

bool cedar_has_more(CedarStream *stream)
{
    while (queue_size(&stream->in.message) == 0 && !stream->last_packet_read)
        if (!read_packet(stream))
            return false;
    return queue_size(&stream->in.message) > 0;
}

bool cedar_get_end(CedarStream *stream)
{
    ByteQueue *message = &stream->in.message;
    do
        message->start = message->end;
    while (!stream->last_packet_read && read_packet(stream));
    stream->last_packet_read = false;
    return stream->failure == NULL;
}

void cedar_put_lone_integer(CedarStream *stream, int64_t integer)
{
    cedar_put_integer(stream, integer);
    cedar_put_end(stream);
}

int64_t cedar_get_lone_integer(CedarStream *stream)
{
    int64_t integer = cedar_get_integer(stream);
    return cedar_get_end(stream) ? integer : 0;
}
