#include "collector/rpc/protocol.h"

G_DEFINE_QUARK(haggle_pool_error, pool_error)

enum {
    FIRST_READ = 64 * 1024,
    /* Two bytes on the wire can ask for a hundred in memory. Real messages stay below these. */
    MAX_EXPANSION = 12,
    SPARE_MEMORY = 256 * 1024 * 1024,
};

bool message_write(GOutputStream *stream, const ProtobufCMessage *message, GError **error)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    if (length > G_MAXINT32)
        return REFUSE(error, LIMIT, "a message of %zu bytes is too large to send", length);
    guint32 header = GUINT32_TO_BE(length);
    g_autofree uint8_t *frame = g_malloc(sizeof header + length);
    memcpy(frame, &header, sizeof header);
    protobuf_c_message_pack(message, frame + sizeof header);
    return g_output_stream_write_all(stream, frame, sizeof header + length, NULL, NULL, error);
}

static bool read_exactly(GInputStream *stream, void *buffer, size_t length, GError **error)
{
    size_t got = 0;
    if (!g_input_stream_read_all(stream, buffer, length, &got, NULL, error))
        return false;
    if (got < length)
        g_set_error(error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED, "the connection was closed");
    return got == length;
}

static void *allocate_within(void *budget, size_t size)
{
    size_t *left = budget;
    if (size > *left) {
        *left = 0;
        return NULL;
    }
    *left -= size;
    return malloc(size);
}

static void release(G_GNUC_UNUSED void *budget, void *memory)
{
    free(memory);
}

static void *unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t length,
                    GError **error)
{
    size_t budget = SPARE_MEMORY + MAX_EXPANSION * length;
    ProtobufCAllocator allocator = {allocate_within, release, &budget};
    void *message = protobuf_c_message_unpack(type, &allocator, length, bytes);
    if (message == NULL && budget == 0)
        (void)REFUSE(error, LIMIT, "the message has too many parts for its size");
    else if (message == NULL)
        (void)REFUSE(error, INVALID, "the message is not a valid %s", type->name);
    return message;
}

bool message_read_length(GInputStream *stream, size_t *length, GError **error)
{
    guint32 header = 0;
    bool read = read_exactly(stream, &header, sizeof header, error);
    *length = GUINT32_FROM_BE(header);
    return read;
}

void *message_read(GInputStream *stream, const ProtobufCMessageDescriptor *type, size_t length,
                   GError **error)
{
    g_autofree uint8_t *bytes = NULL;
    for (size_t filled = 0; filled < length;) {
        size_t step = MIN(length - filled, MAX(filled, FIRST_READ));
        bytes = g_realloc(bytes, filled + step);
        if (!read_exactly(stream, bytes + filled, step, error))
            return NULL;
        filled += step;
    }
    return unpack(type, bytes, length, error);
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}
