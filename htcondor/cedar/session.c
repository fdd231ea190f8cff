#include "htcondor/cedar/session.h"

#include <string.h>

SharedSession *shared_session_parse(const char *capability)
{
    const char *settings = strrchr(capability, '#');
    const char *key = settings != NULL && settings[1] == '[' ? strrchr(settings, ']') : NULL;
    if (key == NULL || key[1] == '\0' || g_strstr_len(settings, key - settings, "AES") == NULL)
        return NULL;
    SharedSession *session = g_new(SharedSession, 1);
    session->id = g_strndup(capability, (size_t)(settings - capability));
    session->key = cedar_session_key(key + 1, strlen(key + 1));
    return session;
}

void shared_session_free(SharedSession *session)
{
    g_free(session->id);
    g_free(session);
}

AdBuilder *session_opening_new(void)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("RemoteVersion"), CEDAR_VERSION);
    return builder;
}

/* The first encrypted packet vouches for both nonces, so a recorded connection cannot be played again. */
void session_add_nonce(AdBuilder *builder)
{
    uint8_t bytes[33];
    cedar_random(bytes, sizeof bytes);
    g_autofree char *nonce = g_base64_encode(bytes, sizeof bytes);
    ad_builder_set_string(builder, NAME("Nonce"), nonce);
}

void session_add_lifetime(AdBuilder *builder, SessionLifetime lifetime)
{
    g_autofree char *duration = g_strdup_printf("%d", (int)CLAMP(lifetime.duration, 0, INT32_MAX / 2));
    ad_builder_set_string(builder, NAME("SessionDuration"), duration);
    ad_builder_set(builder, NAME("SessionLease"),
                   value_integer((int)CLAMP(lifetime.lease, 0, INT32_MAX / 2)));
}

SessionLifetime session_agree_on_lifetime(SessionLifetime own, const Ad *theirs)
{
    double duration = (double)g_ascii_strtoll(literal_text(theirs, NAME("SessionDuration")), NULL, 10);
    double lease = (double)literal_integer(theirs, NAME("SessionLease"));
    return (SessionLifetime){MIN(own.duration, duration),
                             own.lease > 0 && lease > 0 ? MIN(own.lease, lease) : MAX(own.lease, lease)};
}
