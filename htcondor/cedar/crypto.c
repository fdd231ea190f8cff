#include "htcondor/cedar/crypto.h"

#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <string.h>

/* For calls that only fail when memory, entropy or the algorithm is missing. */
static void require(bool succeeded)
{
    if (!succeeded)
        g_error("libcrypto failed");
}

void cedar_random(void *bytes, size_t count)
{
    require(RAND_bytes(bytes, (int)count) == 1);
}

CedarKey cedar_derive(const void *secret, size_t secret_size, const void *salt, size_t salt_size,
                      const char *purpose)
{
    CedarKey key = {0};
    size_t size = sizeof key.bytes;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
    require(context != NULL && EVP_PKEY_derive_init(context) > 0 &&
            EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) > 0 &&
            EVP_PKEY_CTX_set1_hkdf_key(context, secret, (int)secret_size) > 0 &&
            EVP_PKEY_CTX_set1_hkdf_salt(context, salt, (int)salt_size) > 0 &&
            EVP_PKEY_CTX_add1_hkdf_info(context, (const uint8_t *)purpose, (int)strlen(purpose)) > 0 &&
            EVP_PKEY_derive(context, key.bytes, &size) > 0);
    EVP_PKEY_CTX_free(context);
    return key;
}

CedarKey cedar_session_key(const void *secret, size_t size)
{
    return cedar_derive(secret, size, "htcondor", strlen("htcondor"), "keygen");
}

GBytes *cedar_hmac(GChecksumType hash, const CedarKey *key, const void *message, size_t size)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t digest_size = sizeof digest;
    g_autoptr(GHmac) hmac = g_hmac_new(hash, key->bytes, sizeof key->bytes);
    g_hmac_update(hmac, message, (gssize)size);
    g_hmac_get_digest(hmac, digest, &digest_size);
    return g_bytes_new(digest, digest_size);
}

CedarExchange *cedar_exchange_new(void)
{
    EVP_PKEY *pair = EVP_EC_gen("P-256");
    require(pair != NULL);
    return pair;
}

void cedar_exchange_free(CedarExchange *exchange)
{
    EVP_PKEY_free(exchange);
}

char *cedar_exchange_offer(CedarExchange *exchange)
{
    uint8_t *point = NULL;
    size_t size = EVP_PKEY_get1_encoded_public_key(exchange, &point);
    require(size > 0);
    char *offer = g_base64_encode(point, size);
    OPENSSL_free(point);
    return offer;
}

bool cedar_exchange_finish(CedarExchange *exchange, const char *peer_offer, CedarKey *key)
{
    size_t point_size = 0;
    g_autofree uint8_t *point = g_base64_decode(peer_offer, &point_size);
    g_autoptr(CedarExchange) peer = EVP_PKEY_new();
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(exchange, NULL);
    uint8_t secret[CEDAR_KEY_SIZE];
    size_t size = sizeof secret;
    bool agreed = point_size > 0 && EVP_PKEY_copy_parameters(peer, exchange) > 0 &&
                  EVP_PKEY_set1_encoded_public_key(peer, point, point_size) > 0 &&
                  EVP_PKEY_derive_init(context) > 0 && EVP_PKEY_derive_set_peer(context, peer) > 0 &&
                  EVP_PKEY_derive(context, secret, &size) > 0;
    EVP_PKEY_CTX_free(context);
    if (agreed)
        *key = cedar_session_key(secret, size);
    return agreed;
}

struct CedarCipher {
    EVP_CIPHER_CTX *context;
    bool sealing;
    uint32_t packets;
    union {
        uint8_t bytes[CEDAR_IV_SIZE];
        uint32_t counter; /* big-endian */
    } iv;
};

CedarCipher *cedar_cipher_new(const CedarKey *key, bool sealing)
{
    CedarCipher *cipher = g_new0(CedarCipher, 1);
    cipher->sealing = sealing;
    cipher->context = EVP_CIPHER_CTX_new();
    require(cipher->context != NULL &&
            EVP_CipherInit_ex(cipher->context, EVP_aes_256_gcm(), NULL, key->bytes, NULL, sealing) > 0 &&
            EVP_CIPHER_CTX_ctrl(cipher->context, EVP_CTRL_GCM_SET_IVLEN, CEDAR_IV_SIZE, NULL) > 0);
    return cipher;
}

void cedar_cipher_free(CedarCipher *cipher)
{
    EVP_CIPHER_CTX_free(cipher->context);
    g_free(cipher);
}

bool cedar_cipher_started(const CedarCipher *cipher)
{
    return cipher->packets > 0;
}

size_t cedar_cipher_overhead(const CedarCipher *cipher)
{
    return CEDAR_TAG_SIZE + (cedar_cipher_started(cipher) ? 0 : CEDAR_IV_SIZE);
}

bool cedar_cipher_apply(CedarCipher *cipher, const GByteArray *associated, const uint8_t *in,
                        size_t plain_size, uint8_t *out)
{
    if (cipher->packets == UINT32_MAX)
        return false;
    if (cipher->packets++ > 0) {
        cipher->iv.counter = g_htonl(g_ntohl(cipher->iv.counter) + 1);
    } else if (cipher->sealing) {
        cedar_random(cipher->iv.bytes, CEDAR_IV_SIZE);
        out = mempcpy(out, cipher->iv.bytes, CEDAR_IV_SIZE);
    } else {
        memcpy(cipher->iv.bytes, in, CEDAR_IV_SIZE);
        in += CEDAR_IV_SIZE;
    }

    EVP_CIPHER_CTX *context = cipher->context;
    int size = 0;
    require(EVP_CipherInit_ex(context, NULL, NULL, NULL, cipher->iv.bytes, -1) > 0 &&
            EVP_CipherUpdate(context, NULL, &size, associated->data, (int)associated->len) > 0 &&
            EVP_CipherUpdate(context, out, &size, in, (int)plain_size) > 0);
    uint8_t *end = out + plain_size;
    if (cipher->sealing)
        return EVP_CipherFinal_ex(context, end, &size) > 0 &&
               EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, CEDAR_TAG_SIZE, end) > 0;
    return EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, CEDAR_TAG_SIZE, (void *)(in + plain_size)) >
               0 &&
           EVP_CipherFinal_ex(context, end, &size) > 0;
}
