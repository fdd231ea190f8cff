/* IDTOKENS: signed JSON web tokens, the files that hold them, and the keys that sign them. */
#pragma once

#include "classad/ad.h"
#include "htcondor/cedar/crypto.h"
#include "htcondor/cedar/security.h"

typedef struct {
    char *text;        /* the header and the claims, which may be sent */
    GBytes *signature; /* the secret that both sides prove to know; NULL until it is known */
    const Ad *header, *claims;
} Token;

void token_free(Token *token);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Token, token_free)

/* A token that a server with this trust domain and these keys could accept: from the token folders, or else
 * made now with a signing key of the pool's. NULL if there is none. */
Token *token_for_server(const Security *security, const char *trust_domain, const char *key_names,
                        const char *own_subject);
/* The token whose text a client sent, signed with the key that it names. NULL if either is unusable. */
Token *token_from_client(const Security *security, const char *text);

/* "" if it has none. */
const char *token_subject(const Token *token);
/* Why a server must not accept the token, or NULL. */
const char *token_objection(const Security *security, const Token *token, int64_t now);
/* When it runs out or grows too old; 0 for never. */
int64_t token_expiry(const Security *security, const Token *token);
/* A bit for each level that the token's scope leaves out. */
unsigned token_barred_levels(const Token *token);

/* The names of the signing keys at hand, joined by commas. Free with g_free(). */
char *token_key_names(const Security *security);
