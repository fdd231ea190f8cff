/* The cryptography of sessions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CEDAR_KEY_SIZE = 32,
    CEDAR_IV_SIZE = 16,
    CEDAR_TAG_SIZE = 16,
};

typedef struct {
    uint8_t bytes[CEDAR_KEY_SIZE];
} CedarKey;

void cedar_random(void *bytes, size_t count);
/* HKDF with SHA-256. The secret is not empty. */
CedarKey cedar_derive(const void *secret, size_t secret_size, const void *salt, size_t salt_size,
                      const char *purpose);
CedarKey cedar_session_key(const void *secret, size_t size);
GBytes *cedar_hmac(GChecksumType hash, const CedarKey *key, const void *message, size_t size);

/* One side of an ECDH exchange on P-256. */
typedef struct evp_pkey_st CedarExchange;
CedarExchange *cedar_exchange_new(void);
void cedar_exchange_free(CedarExchange *exchange);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CedarExchange, cedar_exchange_free)
/* The public point, in base64. */
char *cedar_exchange_offer(CedarExchange *exchange);
/* False if the peer's offer is no point of the curve. */
bool cedar_exchange_finish(CedarExchange *exchange, const char *peer_offer, CedarKey *key);

/* AES-256-GCM for the packets of one direction. The first packet carries the IV. */
typedef struct CedarCipher CedarCipher;
CedarCipher *cedar_cipher_new(const CedarKey *key, bool sealing);
void cedar_cipher_free(CedarCipher *cipher);
bool cedar_cipher_started(const CedarCipher *cipher);
/* How much longer the next packet is than its plain text. */
size_t cedar_cipher_overhead(const CedarCipher *cipher);
/* Seals or opens the next packet. False if it is forged, or if the IVs are used up. */
bool cedar_cipher_apply(CedarCipher *cipher, const GByteArray *associated, const uint8_t *in,
                        size_t plain_size, uint8_t *out);
