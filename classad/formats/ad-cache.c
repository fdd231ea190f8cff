/* Data. A piece is the text of one attribute with its parsed value. All pieces are in `buckets`, by a hash
 * of their text; `history` has them in the order in which they were met; `guesses` has the latest for each
 * name.
 *
 * The next piece of a file is found by the cheapest means that works:
 *  - while the ad has the attributes of the last one in the same order ("in step"), by comparing the two
 *    texts (previous-ad.h);
 *  - after that, by expecting the text to go on as it did in the history;
 *  - by trying the piece that last had the same name;
 *  - by a hash of its whole text, or of its name if a pattern may read it (pattern.h).
 *
 * What holds. A guess is used only after its bytes have been compared with the text, so a wrong one costs
 * time and never changes an ad. The buckets are at most half full. In step, the draft and the previous ad
 * have passed the same number of attributes. Pieces are never freed singly: past CACHE_BYTES everything
 * goes at once, and only between two ads, so no draft points to a freed value.
 *
 * Cost. Linear in the text; only a piece that is new, and that no pattern reads, is parsed. There are no
 * locks here, since each thread has its own cache. */
#include "classad/arena.h"
#include "classad/formats/assembler.h"
#include "classad/formats/pattern.h"
#include "classad/formats/previous-ad.h"
#include "classad/invariant.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    CACHE_BYTES = 8 << 20,
    FIRST_BUCKETS = 512,
    HISTORY = 1 << 16,
    GUESS_BITS = 12,
    /* After so many failures in a row, the history or the previous ad is not worth its cost, until it
     * succeeds. */
    PATIENCE = 4,
    PREVIOUS_AD_RETRY = 16,
    /* An attribute's pattern takes over when it has had this many more new values than old ones that came
     * back. Integers gain little from the cache, and share nothing through it. */
    NEW_INTEGERS = 16,
    NEW_VALUES = 200,
};

enum {
    /* So much is compared without a branch or a call. */
    HEAD_BYTES = 2 * sizeof(Block),
};

/* The pieces that a pattern stands for. */
typedef struct {
    Pattern pattern;
    int credit;
    const Piece *newest;
} PatternGroup;

/* The text of an attribute and what it means, or with no value the text before the gap of a pattern. */
struct Piece {
    Spelling spelling;
    const Expr *value;
    PatternGroup *group; /* or NULL */
    uint32_t place;      /* in the history, when last met */
    uint32_t length;
    uint32_t line_ends;
    bool terminated;
    char text[]; /* HEAD_BYTES at least */
};

typedef struct {
    uint64_t hash;
    Piece *piece;
} Bucket;

struct AdCache {
    AdDraft draft;
    PreviousAd previous;
    size_t ads_out_of_step; /* in a row */
    Piece **history;        /* a ring, of the pieces that were not in step with the previous ad */
    Piece **guesses;        /* by a hash of the name: the piece last looked up */
    uint32_t written, expected, ad_start;
    Bucket *buckets;
    size_t mask, count, bytes;
    Arena arena;
    Assembler *assembler;
    const Dialect *dialect;
    void *decoder;
};

static void open_tables(AdCache *cache)
{
    *cache = (AdCache){
        .history = g_new0(Piece *, HISTORY),
        .guesses = g_new0(Piece *, 1 << GUESS_BITS),
        .buckets = g_new0(Bucket, FIRST_BUCKETS),
        .mask = FIRST_BUCKETS - 1,
        .dialect = cache->dialect,
        .decoder = cache->decoder,
    };
    cache->assembler = assembler_new(&cache->draft);
    previous_ad_init(&cache->previous);
}

static void close_tables(AdCache *cache)
{
    for (size_t i = 0; i <= cache->mask; i++) {
        const Piece *piece = cache->buckets[i].piece;
        if (piece != NULL)
            expr_unref(piece->value != NULL ? piece->value : piece->group->pattern.last);
    }
    previous_ad_clear(&cache->previous);
    g_free(cache->history);
    g_free(cache->guesses);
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

static void start_next_ad(AdCache *cache)
{
    cache->draft.conflict = NULL;
    previous_ad_advance(&cache->previous, cache->draft.inherited);
    if (cache->written != cache->ad_start)
        cache->expected = cache->ad_start;
    cache->ad_start = cache->written;
    if (cache->bytes + assembler_bytes(cache->assembler) > CACHE_BYTES) {
        close_tables(cache);
        open_tables(cache);
    }
}

static inline bool has_kept_step(const AdCache *cache)
{
    return cache->draft.inherited > 0 && cache->previous.count > 0;
}

const Ad *ad_cache_end_ad(AdCache *cache)
{
    cache->ads_out_of_step = has_kept_step(cache) ? 0 : cache->ads_out_of_step + 1;
    const Ad *ad = assembler_finish(cache->assembler);
    start_next_ad(cache);
    return ad;
}

size_t ad_cache_count(const AdCache *cache)
{
    return cache->draft.count;
}

const Name *ad_cache_conflict(const AdCache *cache)
{
    return cache->draft.conflict;
}

void ad_cache_drop_ad(AdCache *cache)
{
    draft_drop(&cache->draft);
    start_next_ad(cache);
}

/* HEAD_BYTES bytes, of which the first `length` are all ones. */
static inline const Block *head_mask(size_t length)
{
    static const uint8_t masks[2 * HEAD_BYTES] = {[0 ... HEAD_BYTES - 1] = UINT8_MAX};
    return (const Block *)&masks[HEAD_BYTES - MIN(length, HEAD_BYTES)];
}

static inline Piece **guess_for(const AdCache *cache, const char *text, const char *end)
{
    if (end - text < 2 * HEAD_BYTES)
        return cache->guesses;
    const char *name_end = memchr(text, cache->dialect->name_end, 2 * (size_t)HEAD_BYTES);
    size_t length = name_end != NULL ? name_end - text : 2 * HEAD_BYTES;
    const Block *last = (const Block *)(text + length - MIN(length, HEAD_BYTES)), *mask = head_mask(length);
    Block mixed = (last[0] & mask[0]) ^ (last[1] & mask[1]) << 1;
    uint64_t hash = (mixed[0] ^ mixed[0] >> 29) * XXH_PRIME64_1 + (mixed[1] ^ mixed[1] >> 29) * XXH_PRIME64_2;
    return &cache->guesses[hash >> (64 - GUESS_BITS)];
}

static inline bool starts_with_piece(const Piece *piece, const char *text, const char *end)
{
    size_t length = piece->length, available = end - text;
    if (G_UNLIKELY(available < MAX(length, HEAD_BYTES)))
        return available >= length && memcmp(text, piece->text, length) == 0;
    const Block *a = (const Block *)text, *b = (const Block *)piece->text;
    const Block *mask = head_mask(length);
    Block unlike = ((a[0] ^ b[0]) & mask[0]) | ((a[1] ^ b[1]) & mask[1]);
    if (length > HEAD_BYTES) {
        a = (const Block *)(text + length - HEAD_BYTES);
        b = (const Block *)(piece->text + length - HEAD_BYTES);
        unlike |= (a[0] ^ b[0]) | (a[1] ^ b[1]);
    }
    return (unlike[0] | unlike[1]) == 0 &&
           (length <= 2 * (size_t)HEAD_BYTES ||
            memcmp(text + HEAD_BYTES, piece->text + HEAD_BYTES, length - 2 * (size_t)HEAD_BYTES) == 0);
}

/* Past the piece, if the text starts with it; else NULL. */
static inline __attribute__((always_inline)) const char *pass(const Piece *piece, const char *text,
                                                              const char *end, const Expr **value)
{
    if (piece == NULL || !piece->terminated || !starts_with_piece(piece, text, end))
        return NULL;
    *value = piece->value;
    text += piece->length;
    return *value != NULL ? text : pattern_read(&piece->group->pattern, text, end, false, value);
}

static inline bool is_in_step(const AdCache *cache)
{
    return cache->draft.inherited > 0 && cache->previous.noted < cache->previous.count;
}

static inline NotedPiece noted_piece(Piece *piece, size_t length)
{
    return (NotedPiece){piece, piece->terminated ? length : UINT32_MAX, piece->line_ends};
}

static void follow_previous_ad(AdCache *cache, Scan *scan)
{
    PreviousAd *previous = &cache->previous;
    while (is_in_step(cache)) {
        INVARIANT(cache->draft.count == previous->noted);
        const char *cursor = scan->cursor = previous_ad_pass(previous, scan->cursor, scan->end, &scan->line);
        cache->draft.count = previous->noted;
        if (previous->noted == previous->count)
            return;
        const Expr *value;
        Piece *piece = previous->entries[previous->noted].piece;
        const char *after = pass(piece, cursor, scan->end, &value);
        if (after == NULL)
            return;
        draft_set(&cache->draft, piece->spelling, value);
        previous_ad_note(previous, noted_piece(piece, after - cursor));
        scan->line += piece->line_ends;
        scan->cursor = after;
    }
}

static void follow_history(AdCache *cache, Scan *scan)
{
    Piece **history = cache->history;
    uint32_t expected = cache->expected, written = cache->written;
    const char *cursor = scan->cursor, *end = scan->end;
    size_t line = scan->line, failures = 0;
    cache->previous.abandoned |= cache->ads_out_of_step >= PATIENCE &&
                                 cache->ads_out_of_step % PREVIOUS_AD_RETRY != 0 && !has_kept_step(cache);
    bool notes_pieces = !cache->previous.abandoned;
    for (;; expected++) {
        const Expr *value;
        Piece *piece = history[expected % HISTORY];
        const char *after = failures < PATIENCE ? pass(piece, cursor, end, &value) : NULL;
        if (after != NULL) {
            failures = 0;
        } else {
            Piece *guess = *guess_for(cache, cursor, end);
            if ((after = pass(guess, cursor, end, &value)) == NULL)
                break;
            failures = guess == piece ? 0 : failures + 1;
            piece = guess;
            expected = piece->place;
        }
        draft_set(&cache->draft, piece->spelling, value);
        if (notes_pieces)
            previous_ad_note(&cache->previous, noted_piece(piece, after - cursor));
        piece->place = written;
        history[written++ % HISTORY] = piece;
        line += piece->line_ends;
        cursor = after;
    }
    cache->expected = expected;
    cache->written = written;
    scan->cursor = cursor;
    scan->line = line;
}

void ad_cache_follow(Scan *scan)
{
    AdCache *cache = scan->cache;
    const char *start = scan->cursor;
    follow_previous_ad(cache, scan);
    if (!is_in_step(cache))
        follow_history(cache, scan);
    if (!cache->previous.abandoned)
        g_string_append_len(cache->previous.text, start, scan->cursor - start);
}

/* The text of one attribute. Bytes up to `readable` may be looked at, which makes comparing quicker. */
typedef struct {
    const char *start, *end, *readable;
} PieceText;

static inline bool is_piece(const Piece *piece, const PieceText *text, const Expr **value)
{
    size_t length = text->end - text->start;
    if (piece->value == NULL)
        return length > piece->length && starts_with_piece(piece, text->start, text->readable) &&
               pattern_read(&piece->group->pattern, text->start + piece->length, text->end, true, value);
    *value = piece->value;
    return length == piece->length && starts_with_piece(piece, text->start, text->readable);
}

static inline Piece *find(const AdCache *cache, uint64_t hash, const PieceText *text, const Expr **value)
{
    for (size_t i = hash;; i++) {
        const Bucket *bucket = &cache->buckets[i & cache->mask];
        if (bucket->piece == NULL || (bucket->hash == hash && is_piece(bucket->piece, text, value)))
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

static void *allocate(AdCache *cache, size_t size)
{
    cache->bytes += size;
    return arena_allocate(&cache->arena, size);
}

/* A piece of the text's first bytes. */
static Piece *insert(AdCache *cache, uint64_t hash, const PieceText *text, size_t length, const Piece *piece)
{
    Piece *kept = allocate(cache, offsetof(Piece, text) + MAX(length, HEAD_BYTES));
    *kept = *piece;
    kept->place = cache->written - HISTORY;
    kept->length = length;
    kept->line_ends = count_line_ends(text->start, text->end);
    kept->terminated = text->end[-1] == cache->dialect->terminator;
    memcpy(memset(kept->text, 0, HEAD_BYTES), text->start, length);
    cache->bytes += 2 * sizeof(Bucket);
    if (++cache->count > cache->mask / 2)
        grow_buckets(cache);
    INVARIANT(cache->count <= cache->mask / 2 && (kept->value != NULL || kept->group != NULL));
    place(cache, (Bucket){hash, kept});
    return kept;
}

static Spelling spelling_of(AdCache *cache, const DecodedAttribute *attribute)
{
    const Piece *expected = cache->history[cache->expected % HISTORY];
    if (expected != NULL && expected->spelling.name->length == attribute->name_length &&
        memcmp(expected->spelling.name->text, attribute->name, attribute->name_length) == 0)
        return expected->spelling;
    return assembler_spelling(cache->assembler, attribute->name, attribute->name_length);
}

static PatternGroup *start_group(AdCache *cache, uint64_t hash, const PieceText *text, const Piece *first)
{
    Pattern pattern;
    const char *gap = pattern_learn(&pattern, cache->dialect, text->start, text->end, first->value);
    if (gap == NULL)
        return NULL;
    PatternGroup *group = allocate(cache, sizeof(PatternGroup));
    *group = (PatternGroup){.pattern = pattern,
                            .credit = pattern.type == VALUE_INTEGER ? NEW_INTEGERS : NEW_VALUES};
    insert(cache, hash, text, gap - text->start, &(Piece){.spelling = first->spelling, .group = group});
    return group;
}

/* For a text that is not in the cache as it stands. */
static Piece *learn(AdCache *cache, uint64_t hash, const PieceText *text, DecodedAttribute *attribute,
                    GError **error)
{
    size_t length = text->end - text->start;
    const char *name_end = memchr(text->start, cache->dialect->name_end, length);
    uint64_t name_hash = name_end != NULL ? XXH3_64bits(text->start, name_end - text->start) : 0;
    Piece *general = find(cache, name_hash, text, &attribute->value);
    if (general != NULL && (general->value != NULL || general->group->credit == 0))
        return general;

    Piece piece;
    if (general != NULL) {
        general->group->credit--;
        piece = (Piece){general->spelling, expr_ref(attribute->value), .group = general->group};
    } else {
        if (!cache->dialect->decode(&cache->decoder, text->start, length, attribute, error))
            return NULL;
        piece = (Piece){spelling_of(cache, attribute), .value = attribute->value};
        piece.group = start_group(cache, name_hash, text, &piece);
    }
    Piece *kept = insert(cache, hash, text, length, &piece);
    if (kept->group != NULL)
        kept->group->newest = kept;
    return kept;
}

static Piece *look_up(AdCache *cache, const PieceText *text, DecodedAttribute *attribute, GError **error)
{
    uint64_t hash = XXH3_64bits(text->start, text->end - text->start);
    Piece *piece = find(cache, hash, text, &attribute->value);
    if (piece == NULL)
        return learn(cache, hash, text, attribute, error);
    PatternGroup *group = piece->group;
    if (group != NULL && group->pattern.type != VALUE_INTEGER && group->newest != piece)
        group->credit = MIN(group->credit + 1, NEW_VALUES);
    return piece;
}

static void remember(AdCache *cache, Piece *piece, const PieceText *text)
{
    const Piece *expected = cache->history[cache->expected % HISTORY];
    if (piece != expected && cache->written - piece->place < HISTORY)
        cache->expected = piece->place + 1;
    else if (expected != NULL && expected->spelling.field == piece->spelling.field)
        cache->expected++;
    *guess_for(cache, text->start, text->readable) = piece;
    piece->place = cache->written;
    cache->history[cache->written++ % HISTORY] = piece;
}

static Piece *add(AdCache *cache, const PieceText *text, DecodedAttribute *attribute, GError **error)
{
    Piece *piece = cache->history[cache->expected % HISTORY];
    /* A terminated piece was tried by ad_cache_follow(). */
    if ((piece == NULL || piece->terminated || !is_piece(piece, text, &attribute->value)) &&
        (piece = look_up(cache, text, attribute, error)) == NULL)
        return NULL;
    draft_set(&cache->draft, piece->spelling, attribute->value);
    if (!is_in_step(cache))
        remember(cache, piece, text);
    return piece;
}

bool ad_cache_add(AdCache *cache, const char *text, size_t length, size_t *error_offset, GError **error)
{
    DecodedAttribute attribute = {0};
    if (add(cache, &(PieceText){text, text + length, text + length}, &attribute, error) != NULL)
        return true;
    if (error_offset != NULL)
        *error_offset = attribute.error_offset;
    return false;
}

ScanStep ad_cache_add_piece(Scan *scan, const char *end)
{
    DecodedAttribute attribute = {0};
    Piece *piece = add(scan->cache, &(PieceText){scan->cursor, end, scan->end}, &attribute, &scan->error);
    if (piece == NULL) {
        scan_move(scan, MIN(scan->cursor + attribute.error_offset, end));
        return STEP_FAILED;
    }
    PreviousAd *previous = &scan->cache->previous;
    if (!previous->abandoned) {
        previous_ad_note(previous, noted_piece(piece, end - scan->cursor));
        g_string_append_len(previous->text, scan->cursor, end - scan->cursor);
    }
    scan->cursor = end;
    scan->line += piece->line_ends;
    return STEP_ON;
}
