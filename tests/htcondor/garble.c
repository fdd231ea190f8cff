#include "tests/htcondor/garble.h"

#include "htcondor/cedar/address.h"
#include "htcondor/cedar/session.h"
#include "htcondor/cedar/token.h"
#include "htcondor/negotiate-call.h"

#include <sys/socket.h>

void garble_stream_pair(CedarStream **one, CedarStream **other)
{
    int ends[2];
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    g_autoptr(GSocket) first = g_socket_new_from_fd(ends[0], NULL),
                       second = g_socket_new_from_fd(ends[1], NULL);
    *one = cedar_stream_new(first);
    *other = cedar_stream_new(second);
}

static const Security *security(void)
{
    static Security *made;
    if (made == NULL) {
        g_autoptr(Config) config = config_new();
        config_read_text(config, "settings",
                         "FULL_HOSTNAME = example.org\nETC = /dev/null\nNO_DNS = true\nALLOW_READ = *\n"
                         "SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS, ANONYMOUS\n",
                         NULL);
        made = security_new(config, false, NULL);
    }
    return made;
}

static bool read_ads(CedarStream *stream)
{
    g_autoptr(AdCache) cache = ad_cache_new(SYNTAX_OLD);
    while (cedar_get_integer(stream) != 0) {
        g_autoptr(ConstAd) ad = cedar_get_ad(stream, cache, AD_PUBLIC);
        g_assert_true(ad_lookup(ad, NAME("ClaimId")) == NULL && ad_lookup(ad, NAME("Capability")) == NULL);
    }
    return cedar_get_end(stream);
}

static const Clearance *anything_reads(G_GNUC_UNUSED int64_t command)
{
    static const Clearance clearance = {.level = LEVEL_READ};
    return &clearance;
}

int64_t garble_no_commands(G_GNUC_UNUSED size_t place)
{
    return -1;
}

static bool admit(CedarStream *stream)
{
    g_auto(CedarPeer) peer = {0};
    int64_t command = 0;
    bool admitted =
        cedar_admit(stream, &(CedarServerRules){security(), anything_reads, .command_at = garble_no_commands},
                    &peer, &command);
    /* There is no key, and no folder to make. */
    g_assert_true(peer.user == NULL || g_str_has_suffix(peer.user, "@unmapped"));
    return admitted;
}

static bool fetch_requests(CedarStream *stream)
{
    g_autoptr(GArray) requests = negotiate_call_take_list(stream, 10);
    g_assert_true(requests->len <= 10);
    for (guint i = 0; i < requests->len; i++)
        g_assert_true(g_array_index(requests, ListedRequest, i).count <= MAX_SCHEDD_JOBS);
    return cedar_check(stream, NULL);
}

static bool read_texts(CedarStream *stream)
{
    const char *text = cedar_get_string(stream, NULL);
    g_autoptr(CedarAddress) address = cedar_address_parse(text, CEDAR_DEFAULT_PORT, NULL);
    G_GNUC_UNUSED g_autoptr(SharedSession) session = shared_session_parse(text);
    g_autoptr(Token) token = token_from_client(security(), text);
    g_assert_true(token == NULL && (address == NULL || address->endpoints->len > 0));
    cedar_get_real(stream);
    return cedar_get_end(stream);
}

enum {
    ADS,
    ADMISSION,
    REQUESTS,
    TEXTS,
    ADS_AS_CIPHER_TEXT,
    ADS_SEALED, /* the bytes are one message, which is encrypted properly */
    DIALOGUES,
};

bool garble_feed(const uint8_t *data, size_t size)
{
    if (size == 0 || size > GARBLE_MAX_SIZE)
        return false;
    int dialogue = data[0] % DIALOGUES;
    g_autoptr(CedarStream) stream = NULL, peer = NULL;
    garble_stream_pair(&stream, &peer);
    if (dialogue >= ADS_AS_CIPHER_TEXT) {
        cedar_encrypt(stream, &(CedarKey){{1}});
        cedar_encrypt(peer, &(CedarKey){{1}});
    }
    if (dialogue == ADS_SEALED) {
        cedar_put_bytes(peer, data + 1, size - 1);
        cedar_put_end(peer);
        cedar_flush(peer);
    } else {
        g_socket_send(cedar_stream_socket(peer), (const char *)data + 1, size - 1, NULL, NULL);
    }
    g_socket_shutdown(cedar_stream_socket(peer), false, true, NULL);
    return dialogue == ADMISSION  ? admit(stream)
           : dialogue == REQUESTS ? fetch_requests(stream)
           : dialogue == TEXTS    ? read_texts(stream)
                                  : read_ads(stream);
}
