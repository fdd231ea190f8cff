#include "htcondor/cedar/token.h"

#include "classad/eval.h"
#include "classad/formats/reader.h"
#include "classad/formats/writer.h"
#include "htcondor/cedar/ads.h"
#include "htcondor/cedar/secret-files.h"

#include <math.h>
#include <string.h>

#define POOL_KEY "POOL"

enum {
    OWN_TOKEN_LIFETIME = 60,
};

static bool read_signing_key(const Security *security, const char *name, CedarKey *key)
{
    bool is_pool_key = g_str_equal(name, POOL_KEY);
    const char *place = is_pool_key ? security->pool_key_file : security->key_folder;
    if (place == NULL || *name == '\0' || strchr(name, '/') != NULL)
        return false;
    g_autofree char *path = g_build_filename(place, is_pool_key ? NULL : name, NULL);
    g_autoptr(GString) material = secret_file_read_key(path, is_pool_key && security->pool_key_is_password);
    if (material == NULL)
        return false;
    if (is_pool_key) /* it counts twice over */
        g_string_append_len(material, material->str, (gssize)material->len);
    *key = cedar_derive(material->str, material->len, "htcondor", strlen("htcondor"), "master jwt");
    return true;
}

char *token_key_names(const Security *security)
{
    g_autoptr(GPtrArray) names = secret_folder_list(security, security->key_folder);
    if (!g_ptr_array_find_with_equal_func(names, POOL_KEY, g_str_equal, NULL))
        g_ptr_array_add(names, g_strdup(POOL_KEY));
    GString *usable = g_string_new(NULL);
    CedarKey key;
    for (guint i = 0; i < names->len; i++)
        if (read_signing_key(security, names->pdata[i], &key))
            g_string_append_printf(usable, "%s%s", usable->len > 0 ? "," : "", (char *)names->pdata[i]);
    return g_string_free(usable, false);
}

static GBytes *decode_part(const char *part)
{
    g_autofree char *standard = g_strconcat(part, &"==="[3 - (4 - strlen(part) % 4) % 4], NULL);
    g_strdelimit(g_strdelimit(standard, "-", '+'), "_", '/');
    size_t size = 0;
    uint8_t *bytes = g_base64_decode(standard, &size);
    return g_bytes_new_take(bytes, size);
}

static const Ad *read_part(const char *part)
{
    g_autoptr(GBytes) bytes = decode_part(part);
    size_t size = 0;
    const char *json = g_bytes_get_data(bytes, &size);
    g_autoptr(GPtrArray) ads = ad_array_new();
    if (size == 0 || json[0] != '{' || !ads_read_text("token", json, size, ads_collect, ads, NULL) ||
        ads->len != 1)
        return NULL;
    return ad_ref(ads->pdata[0]);
}

static char *write_part(AdBuilder *builder)
{
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    g_autoptr(GString) json = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(AD_FORMAT_JSON_LINES, json);
    ad_writer_add(writer, ad);
    ad_writer_end(writer);
    char *part = g_base64_encode((const uint8_t *)json->str, strlen(g_strchomp(json->str)));
    part[strcspn(part, "=")] = '\0';
    return g_strdelimit(g_strdelimit(part, "+", '-'), "/", '_');
}

static Token *token_parse(const char *text, bool is_signed)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 4);
    if (g_strv_length(parts) != (is_signed ? 3 : 2))
        return NULL;
    g_autoptr(Token) token = g_new0(Token, 1);
    token->text = g_strconcat(parts[0], ".", parts[1], NULL);
    token->header = read_part(parts[0]);
    token->claims = read_part(parts[1]);
    token->signature = is_signed ? decode_part(parts[2]) : NULL;
    if (token->header == NULL || token->claims == NULL ||
        (is_signed && g_bytes_get_size(token->signature) == 0))
        return NULL;
    return g_steal_pointer(&token);
}

void token_free(Token *token)
{
    g_free(token->text);
    g_bytes_unref(token->signature);
    ad_unref(token->header);
    ad_unref(token->claims);
    g_free(token);
}

const char *token_subject(const Token *token)
{
    return literal_text(token->claims, NAME("sub"));
}

Token *token_from_client(const Security *security, const char *text)
{
    g_autoptr(Token) token = token_parse(text, false);
    CedarKey key;
    if (token == NULL || !g_str_equal(literal_text(token->header, NAME("alg")), "HS256") ||
        !read_signing_key(security, literal_text(token->header, NAME("kid")), &key))
        return NULL;
    token->signature = cedar_hmac(G_CHECKSUM_SHA256, &key, text, strlen(text));
    return g_steal_pointer(&token);
}

static Token *token_make(const Security *security, const char *key_name, const char *subject, int64_t now)
{
    AdBuilder *header = ad_builder_new(NULL), *claims = ad_builder_new(NULL);
    ad_builder_set_string(header, NAME("alg"), "HS256");
    ad_builder_set_string(header, NAME("kid"), key_name);
    g_autofree char *id = g_uuid_string_random();
    ad_builder_set_string(claims, NAME("jti"), id);
    ad_builder_set_string(claims, NAME("iss"), security->trust_domain);
    ad_builder_set_string(claims, NAME("sub"), subject);
    ad_builder_set(claims, NAME("iat"), value_integer(now));
    ad_builder_set(claims, NAME("exp"), value_integer(now + OWN_TOKEN_LIFETIME));
    g_autofree char *first = write_part(header), *second = write_part(claims);
    g_autofree char *text = g_strconcat(first, ".", second, NULL);
    return token_from_client(security, text);
}

static bool has_expired(const Token *token, int64_t now)
{
    return ad_lookup(token->claims, NAME("exp")) != NULL &&
           literal_number_or(token->claims, NAME("exp"), 0) < (double)now;
}

static Token *find_in_file(const char *path, const char *trust_domain, GStrv keys, int64_t now)
{
    g_autofree char *contents = secret_file_read(path, NULL);
    g_auto(GStrv) lines = trimmed_lines(contents != NULL ? contents : "");
    for (char **line = lines; *line != NULL; line++) {
        g_autoptr(Token) token = **line != '#' ? token_parse(*line, true) : NULL;
        if (token != NULL && *token_subject(token) != '\0' && !has_expired(token, now) &&
            (*trust_domain == '\0' || g_str_equal(literal_text(token->claims, NAME("iss")), trust_domain)) &&
            (*keys == NULL ||
             g_strv_contains((const char *const *)keys, literal_text(token->header, NAME("kid")))))
            return g_steal_pointer(&token);
    }
    return NULL;
}

Token *token_for_server(const Security *security, const char *trust_domain, const char *key_names,
                        const char *own_subject)
{
    int64_t now = time(NULL);
    g_auto(GStrv) keys = macro_split_list(key_names);
    Token *token = NULL;
    for (char **folder = security->token_folders; token == NULL && *folder != NULL; folder++) {
        g_autoptr(GPtrArray) names = secret_folder_list(security, *folder);
        for (guint i = 0; token == NULL && i < names->len; i++) {
            g_autofree char *path = g_build_filename(*folder, names->pdata[i], NULL);
            token = find_in_file(path, trust_domain, keys, now);
        }
    }
    if (g_str_equal(trust_domain, security->trust_domain))
        for (char **key = keys; token == NULL && *key != NULL; key++)
            token = token_make(security, *key, own_subject, now);
    return token;
}

static bool is_revoked(const Expr *revocation, const Token *token, int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    double revoked = true;
    value_to_number(evaluate(evaluator, revocation, &(Scope){.ad = token->claims}, NULL), &revoked);
    return revoked != 0;
}

const char *token_objection(const Security *security, const Token *token, int64_t now)
{
    if (*token_subject(token) == '\0' || ad_lookup(token->claims, NAME("cap")) != NULL)
        return "the token is a capability, which Haggle lacks";
    if (has_expired(token, now))
        return "the token has expired";
    double age = (double)now - literal_number_or(token->claims, NAME("iat"), (double)now);
    if (security->token_max_age > 0 && age > security->token_max_age)
        return "the token is older than SEC_TOKEN_MAX_AGE";
    if (security->token_revocation != NULL && is_revoked(security->token_revocation, token, now))
        return "SEC_TOKEN_REVOCATION_EXPR revokes the token";
    return NULL;
}

int64_t token_expiry(const Security *security, const Token *token)
{
    double end = literal_number_or(token->claims, NAME("exp"), INFINITY);
    if (security->token_max_age > 0)
        end = MIN(end, literal_number_or(token->claims, NAME("iat"), INFINITY) + security->token_max_age);
    return end < 1e18 ? (int64_t)MAX(end, 1) : 0;
}

unsigned token_barred_levels(const Token *token)
{
    static const char prefix[] = "condor:/";
    g_auto(GStrv) scopes = macro_split_list(literal_text(token->claims, NAME("scope")));
    unsigned granted = 0;
    bool limited = false;
    for (char **scope = scopes; *scope != NULL; scope++) {
        if (!g_str_has_prefix(*scope, prefix))
            continue;
        limited = true;
        for (AccessLevel level = level_from_name(*scope + strlen(prefix)); level != LEVEL_COUNT;
             level = level_implied(level))
            granted |= 1U << level;
    }
    return limited ? ~granted : 0;
}
