#include "classad/arena.h"
#include "classad/formats/assembler.h"
#include "classad/formats/dialect.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    CACHE_BYTES = 8 << 20,
    FIRST_BUCKETS = 512,
    /* An attribute that has had this many integers is a counter. Its further values are not kept. */
    COUNTER_VALUES = 24,
    /* So that the integer fits in a pointer. */
    COUNTER_DIGITS = sizeof(void *) >= 8 ? 18 : 9,
    COUNTER_SUFFIX_BYTES = 16,
};

/* The text of an attribute, and what it means. A counter stands for its text with any integer at `length`. */
typedef struct Piece Piece;
struct Piece {
    Piece *next; /* what followed it last time */
    Spelling spelling;
    const Expr *value; /* NULL in a counter */
    uint32_t length;
    uint32_t line_ends;
    uint8_t suffix_length; /* of a counter */
    uint8_t values_seen;   /* by a counter, up to COUNTER_VALUES */
    bool terminated;
    char text[];
};

typedef struct {
    uint64_t hash;
    Piece *piece;
} Bucket;

struct AdCache {
    Draft draft;
    Piece *last;  /* of the ad being read */
    Piece *start; /* stands before each ad's first piece, and for a piece that nothing has followed yet */
    Bucket *buckets;
    size_t mask, count, bytes;
    Arena arena;
    Assembler *assembler;
    const Dialect *dialect;
    void *decoder;
};

static void open_tables(AdCache *cache)
{
    cache->assembler = assembler_new(&cache->draft);
    cache->buckets = g_new0(Bucket, FIRST_BUCKETS);
    cache->mask = FIRST_BUCKETS - 1;
    cache->count = cache->bytes = 0;
    cache->arena = (Arena){0};
    cache->start = cache->last = arena_allocate(&cache->arena, sizeof(Piece));
    *cache->start = (Piece){.next = cache->start};
}

static void close_tables(AdCache *cache)
{
    for (size_t i = 0; i <= cache->mask; i++)
        if (cache->buckets[i].piece != NULL)
            expr_unref(cache->buckets[i].piece->value);
    g_free(cache->buckets);
    arena_clear(&cache->arena);
    assembler_free(cache->assembler);
}

AdCache *ad_cache_for_dialect(const Dialect *dialect)
{
    AdCache *cache = g_new0(AdCache, 1);
    cache->dialect = dialect;
    open_tables(cache);
    return cache;
}

AdCache *ad_cache_new(Syntax syntax)
{
    return ad_cache_for_dialect(syntax == SYNTAX_OLD ? &long_dialect : &long_dialect_new_syntax);
}

void ad_cache_free(AdCache *cache)
{
    if (cache == NULL)
        return;
    close_tables(cache);
    g_clear_pointer(&cache->decoder, cache->dialect->decoder_free);
    g_free(cache);
}

void ad_cache_drop_ad(AdCache *cache)
{
    draft_empty(&cache->draft);
    cache->last = cache->start;
    if (cache->bytes + assembler_bytes(cache->assembler) > CACHE_BYTES) {
        close_tables(cache);
        open_tables(cache);
    }
}

const Ad *ad_cache_end_ad(AdCache *cache)
{
    const Ad *ad = assembler_finish(cache->assembler);
    ad_cache_drop_ad(cache);
    return ad;
}

/* Reads an integer as every format spells it, and gives its end; NULL if there is none. */
static inline const char *read_integer(const char *text, const char *end, const Expr **value)
{
    bool negative = text < end && *text == '-';
    const char *first = text + negative, *cursor = first;
    const char *limit = end - first > COUNTER_DIGITS ? first + COUNTER_DIGITS : end;
    int64_t integer = 0;
    while (cursor < limit && (unsigned)(*cursor - '0') < 10)
        integer = integer * 10 + (*cursor++ - '0');
    if (cursor == first || (*first == '0' && cursor - text > 1))
        return NULL;
    *value = expr_from_integer(negative ? -integer : integer);
    return cursor;
}

/* If the text starts with the piece, gives where that ends, and its value. */
static inline const char *match(const Piece *piece, const char *text, const char *end, const Expr **value)
{
    if ((size_t)(end - text) < piece->length || memcmp(text, piece->text, piece->length) != 0)
        return NULL;
    text += piece->length;
    *value = piece->value;
    if (G_LIKELY(*value != NULL))
        return text;
    text = read_integer(text, end, value);
    if (text == NULL || end - text < piece->suffix_length)
        return NULL;
    for (size_t i = 0; i < piece->suffix_length; i++)
        if (text[i] != piece->text[piece->length + i])
            return NULL;
    return text + piece->suffix_length;
}

void ad_cache_follow(Scan *scan)
{
    AdCache *cache = scan->cache;
    Draft draft = cache->draft;
    Piece *last = cache->last;
    const char *cursor = scan->cursor, *end = scan->end, *after;
    size_t line = scan->line;
    const Expr *value;
    while (last->next->terminated && (after = match(last->next, cursor, end, &value)) != NULL) {
        last = last->next;
        draft_set(&draft, last->spelling, value);
        line += last->line_ends;
        cursor = after;
    }
    cache->draft.count = draft.count;
    cache->last = last;
    scan->cursor = cursor;
    scan->line = line;
}

static Piece *find(const AdCache *cache, uint64_t hash, const char *text, const char *end, const Expr **value)
{
    for (size_t i = hash;; i++) {
        const Bucket *bucket = &cache->buckets[i & cache->mask];
        if (bucket->piece == NULL || (bucket->hash == hash && match(bucket->piece, text, end, value) == end))
            return bucket->piece;
    }
}

static void place(AdCache *cache, Bucket bucket)
{
    size_t i = bucket.hash;
    while (cache->buckets[i & cache->mask].piece != NULL)
        i++;
    cache->buckets[i & cache->mask] = bucket;
}

static void grow_buckets(AdCache *cache)
{
    g_autofree Bucket *old = cache->buckets;
    size_t old_count = cache->mask + 1;
    cache->buckets = g_new0(Bucket, 2 * old_count);
    cache->mask = 2 * old_count - 1;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].piece != NULL)
            place(cache, old[i]);
}

/* The piece's text is the model's, less what lies from gap to gap_end. */
static Piece *insert(AdCache *cache, uint64_t hash, Spelling spelling, const char *text, const char *gap,
                     const char *gap_end, const char *end)
{
    size_t length = gap - text, suffix_length = end - gap_end;
    size_t size = sizeof(Piece) + length + suffix_length;
    Piece *piece = arena_allocate(&cache->arena, size);
    *piece = (Piece){
        .next = cache->last->next->next, /* most likely it stands in for the piece that was expected */
        .spelling = spelling,
        .length = length,
        .line_ends = count_line_ends(text, end),
        .suffix_length = suffix_length,
        .terminated = end[-1] == cache->dialect->terminator,
    };
    memcpy(mempcpy(piece->text, text, length), gap_end, suffix_length);
    cache->bytes += size + 2 * sizeof(Bucket);
    if (++cache->count > cache->mask / 2)
        grow_buckets(cache);
    place(cache, (Bucket){hash, piece});
    return piece;
}

/* The start of the last integer in the text, if that is near the end. */
static const char *last_integer(const char *text, const char *end)
{
    const char *cursor = end;
    while (cursor > text && !g_ascii_isdigit(cursor[-1]))
        if (end - --cursor > COUNTER_SUFFIX_BYTES || *cursor == '"')
            return NULL;
    while (cursor > text && (g_ascii_isdigit(cursor[-1]) || cursor[-1] == '-'))
        cursor--;
    return cursor > text ? cursor : NULL;
}

/* Without comments, escapes or operators before it, an integer that equals the value is the value. */
static bool is_plain(const char *text, const char *end)
{
    for (; text < end; text++)
        if (!g_ascii_isalnum(*text) && !g_ascii_isspace(*text) && strchr("_=:\"<>", *text) == NULL)
            return false;
    return true;
}

static Spelling spelling_of(AdCache *cache, const Attribute *attribute)
{
    Spelling expected = cache->last->next->spelling;
    if (expected.name != NULL && expected.name->length == attribute->name_length &&
        memcmp(expected.name->text, attribute->name, attribute->name_length) == 0)
        return expected;
    return assembler_spelling(cache->assembler, attribute->name, attribute->name_length);
}

/* For a text that is not in the cache as it stands. */
static Piece *learn(AdCache *cache, uint64_t hash, const char *text, const char *end, Attribute *attribute,
                    GError **error)
{
    const char *digits = last_integer(text, end);
    uint64_t counter_hash = digits != NULL ? XXH3_64bits(text, digits - text) : 0;
    Piece *counter = digits != NULL ? find(cache, counter_hash, text, end, &attribute->value) : NULL;
    if (counter != NULL && counter->values_seen == COUNTER_VALUES)
        return counter;

    Spelling spelling;
    if (counter != NULL) {
        counter->values_seen++;
        spelling = counter->spelling;
    } else {
        if (!cache->dialect->decode(&cache->decoder, text, end - text, attribute, error))
            return NULL;
        spelling = spelling_of(cache, attribute);
        const Expr *integer = NULL;
        const char *suffix = digits != NULL ? read_integer(digits, end, &integer) : NULL;
        if (suffix != NULL && integer == attribute->value && is_plain(text, digits))
            insert(cache, counter_hash, spelling, text, digits, suffix, end);
    }
    Piece *piece = insert(cache, hash, spelling, text, end, end, end);
    piece->value = attribute->value;
    return piece;
}

static const Piece *add(AdCache *cache, const char *text, const char *end, Attribute *attribute,
                        GError **error)
{
    Piece *piece = cache->last->next;
    /* A terminated piece was tried by ad_cache_follow(). */
    if (piece->terminated || piece == cache->start || match(piece, text, end, &attribute->value) != end) {
        uint64_t hash = XXH3_64bits(text, end - text);
        piece = find(cache, hash, text, end, &attribute->value);
        if (piece == NULL && (piece = learn(cache, hash, text, end, attribute, error)) == NULL)
            return NULL;
    }
    draft_set(&cache->draft, piece->spelling, attribute->value);
    cache->last->next = piece;
    return cache->last = piece;
}

bool ad_cache_add(AdCache *cache, const char *text, size_t length, size_t *error_offset, GError **error)
{
    Attribute attribute = {0};
    if (add(cache, text, text + length, &attribute, error) != NULL)
        return true;
    if (error_offset != NULL)
        *error_offset = attribute.error_offset;
    return false;
}

Step ad_cache_add_piece(Scan *scan, const char *end)
{
    Attribute attribute = {0};
    const Piece *piece = add(scan->cache, scan->cursor, end, &attribute, &scan->error);
    if (piece == NULL) {
        scan_move(scan, MIN(scan->cursor + attribute.error_offset, end));
        return STEP_FAILED;
    }
    scan->cursor = end;
    scan->line += piece->line_ends;
    return STEP_ON;
}
