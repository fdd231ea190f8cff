/* PCRE2's own match limit starts afresh at each position in the subject, and says nothing of what a
 * match below it cost. So patterns are compiled to call back at every item, where the work is counted.
 *
 * A pattern that runs out of work on one text usually does so on thousands like it. It cannot tell apart the
 * letters or digits that lie between two that it mentions, so it takes the same steps on all texts of one
 * "shape", which differ only in those. It remembers the shapes on which it ran out. */
#include "classad/builtins/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

enum {
    CACHED_PATTERNS = 512,
    USES_BEFORE_JIT = 16, /* compiling to machine code costs about as much as these matches */
    BYTES_PER_ITEM = 16,  /* what one item of a pattern costs, counted as bytes of text */
    COMPILE_STEPS = 8,
    PATTERN_BYTES_PER_STEP = 4,
    MATCH_HEAP_KIB = 64 << 10,
    UNCOUNTED_MATCH_LIMIT = 100000,
    LONGEST_SHAPE = 1024,
    REMEMBERED_BYTES = 4 << 20, /* of the failures of all patterns */
    BYTES_PER_FAILURE = 128,    /* beside its shape */
};

typedef struct {
    guchar stand_ins[UCHAR_MAX + 1]; /* for each byte, in a shape */
    GHashTable *bytes_left;          /* by a Search followed by the shape, as GBytes */
} Failures;

/* All but the text that the work of a match depends on. It has no padding. */
typedef struct {
    size_t start, options, allowance;
} Search;

struct Regex {
    char *pattern;
    uint32_t options;
    unsigned uses;
    bool jitted;
    bool counted;     /* false if the pattern is too large to hold the callbacks */
    pcre2_code *code; /* NULL if malformed */
    pcre2_match_data *match;
    Failures *failures; /* NULL until the first */
};

struct RegexCache {
    GHashTable *patterns;
    pcre2_match_context *context;
    size_t bytes_left; /* of work, in the current match */
    size_t position;
    size_t remembered_bytes;
};

static guint regex_hash(gconstpointer regex)
{
    return g_str_hash(((const Regex *)regex)->pattern);
}

static gboolean regex_equal(gconstpointer first, gconstpointer second)
{
    const Regex *a = first;
    const Regex *b = second;
    return a->options == b->options && strcmp(a->pattern, b->pattern) == 0;
}

static void regex_free(gpointer data)
{
    Regex *regex = data;
    if (regex->failures != NULL)
        g_hash_table_unref(regex->failures->bytes_left);
    g_free(regex->failures);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    g_free(regex->pattern);
    g_free(regex);
}

static int count_work(pcre2_callout_block *block, void *data)
{
    RegexCache *cache = data;
    size_t moved =
        MAX(block->current_position, cache->position) - MIN(block->current_position, cache->position);
    size_t cost = BYTES_PER_ITEM + moved / 2;
    cache->position = block->current_position;
    if (cost > cache->bytes_left)
        return PCRE2_ERROR_CALLOUT;
    cache->bytes_left -= cost;
    return 0;
}

static RegexCache *regex_cache_new(void)
{
    RegexCache *cache = g_new0(RegexCache, 1);
    cache->patterns = g_hash_table_new_full(regex_hash, regex_equal, regex_free, NULL);
    cache->context = pcre2_match_context_create(NULL);
    pcre2_set_callout(cache->context, count_work, cache);
    pcre2_set_heap_limit(cache->context, MATCH_HEAP_KIB);
    return cache;
}

void regex_cache_free(RegexCache *cache)
{
    g_hash_table_unref(cache->patterns);
    pcre2_match_context_free(cache->context);
    g_free(cache);
}

static uint32_t options_of(const char *letters)
{
    uint32_t options = 0;
    for (; *letters != '\0'; letters++) {
        options |= (*letters == 'i' ? PCRE2_CASELESS : 0) | (*letters == 'm' ? PCRE2_MULTILINE : 0) |
                   (*letters == 's' ? PCRE2_DOTALL : 0) | (*letters == 'x' ? PCRE2_EXTENDED : 0);
    }
    return options;
}

static pcre2_code *compile(const char *pattern, uint32_t options, int *failure)
{
    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options | PCRE2_NEVER_BACKSLASH_C,
                         failure, &(PCRE2_SIZE){0}, NULL);
}

static Regex *regex_new(const char *pattern, uint32_t options)
{
    Regex *regex = g_new(Regex, 1);
    int failure = 0;
    *regex = (Regex){.pattern = g_strdup(pattern), .options = options};
    regex->code = compile(pattern, options | PCRE2_AUTO_CALLOUT, &failure);
    regex->counted = regex->code != NULL;
    if (regex->code == NULL && failure == PCRE2_ERROR_PATTERN_TOO_LARGE)
        regex->code = compile(pattern, options, &failure);
    if (regex->code != NULL)
        regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    return regex;
}

Regex *regex_compile(Evaluator *evaluator, const char *pattern, const char *options)
{
    /* Cached or not, the price is the same, so that no result depends on earlier evaluations. */
    if (!evaluator_spend(evaluator,
                         COMPILE_STEPS + (strlen(pattern) + strlen(options)) / PATTERN_BYTES_PER_STEP))
        return NULL;
    if (evaluator->regexes == NULL)
        evaluator->regexes = regex_cache_new();
    GHashTable *patterns = evaluator->regexes->patterns;
    Regex wanted = {.pattern = (char *)pattern, .options = options_of(options)};
    Regex *regex = g_hash_table_lookup(patterns, &wanted);
    if (regex == NULL) {
        if (g_hash_table_size(patterns) == CACHED_PATTERNS) {
            g_hash_table_remove_all(patterns);
            evaluator->regexes->remembered_bytes = 0;
        }
        regex = regex_new(pattern, wanted.options);
        g_hash_table_add(patterns, regex);
    }
    return regex->code != NULL ? regex : NULL;
}

/* Pays for the worst that the match limit allows, and sets the limit to what can be paid. */
static void pay_for_uncounted(Evaluator *evaluator, size_t positions)
{
    size_t affordable = (size_t)evaluator->steps_left / 2 * (BYTES_PER_STEP / BYTES_PER_ITEM) / positions;
    size_t limit = MIN(affordable, UNCOUNTED_MATCH_LIMIT);
    pcre2_set_match_limit(evaluator->regexes->context, (uint32_t)limit);
    evaluator_spend_bytes(evaluator, limit * positions * BYTES_PER_ITEM);
}

static int run(RegexCache *cache, Regex *regex, const char *subject, size_t length, Search search)
{
    cache->position = search.start;
    cache->bytes_left = search.allowance;
    int groups = pcre2_match(regex->code, (PCRE2_SPTR)subject, length, search.start, (uint32_t)search.options,
                             regex->match, cache->context);
    if (groups != PCRE2_ERROR_JIT_STACKLIMIT || (search.options & PCRE2_NO_JIT))
        return groups;
    search.options |= PCRE2_NO_JIT;
    return run(cache, regex, subject, length, search);
}

/* It has no reference back to the text, and gives no character by number or property. */
static bool mentions_all_it_tells_apart(const char *pattern)
{
    for (const char *mark = pattern; (mark = strchr(mark, '\\')) != NULL && mark[1] != '\0'; mark += 2)
        if (g_ascii_isalnum(mark[1]) && strchr("AbBdDnrsStwWz", mark[1]) == NULL)
            return false;
    return strstr(pattern, "(?P") == NULL && strstr(pattern, "(*") == NULL;
}

static bool is_unmentioned(const char *pattern, char byte)
{
    return g_ascii_isalnum(byte) && strchr(pattern, g_ascii_tolower(byte)) == NULL &&
           strchr(pattern, g_ascii_toupper(byte)) == NULL;
}

static Failures *failures_new(const char *pattern)
{
    Failures *failures = g_new(Failures, 1);
    failures->bytes_left =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    bool has_shapes = mentions_all_it_tells_apart(pattern);
    failures->stand_ins[0] = 0;
    for (int byte = 1; byte <= UCHAR_MAX; byte++) {
        bool like_last = has_shapes && is_unmentioned(pattern, (char)byte) &&
                         is_unmentioned(pattern, (char)(byte - 1)) &&
                         g_ascii_isxdigit(byte) == g_ascii_isxdigit(byte - 1);
        failures->stand_ins[byte] = like_last ? failures->stand_ins[byte - 1] : (guchar)byte;
    }
    return failures;
}

static GBytes *failure_key(const Failures *failures, const char *subject, size_t length, Search search)
{
    guchar *key = memcpy(g_malloc(sizeof search + length), &search, sizeof search);
    for (size_t i = 0; i < length; i++)
        key[sizeof search + i] = failures->stand_ins[(guchar)subject[i]];
    return g_bytes_new_take(key, sizeof search + length);
}

static int run_or_recall(RegexCache *cache, Regex *regex, const char *subject, size_t length, Search search)
{
    /* Shaping a text is not paid for, so it must be little work beside a failure. */
    bool is_short = length <= LONGEST_SHAPE;
    if (regex->failures != NULL && is_short) {
        g_autoptr(GBytes) key = failure_key(regex->failures, subject, length, search);
        void *bytes_left = NULL;
        if (g_hash_table_lookup_extended(regex->failures->bytes_left, key, NULL, &bytes_left)) {
            cache->bytes_left = GPOINTER_TO_SIZE(bytes_left);
            return PCRE2_ERROR_CALLOUT;
        }
    }
    int groups = run(cache, regex, subject, length, search);
    if (groups == PCRE2_ERROR_CALLOUT && is_short && cache->remembered_bytes < REMEMBERED_BYTES) {
        if (regex->failures == NULL)
            regex->failures = failures_new(regex->pattern);
        g_hash_table_insert(regex->failures->bytes_left,
                            failure_key(regex->failures, subject, length, search),
                            GSIZE_TO_POINTER(cache->bytes_left));
        cache->remembered_bytes += length + BYTES_PER_FAILURE;
    }
    return groups;
}

RegexMatch regex_search(Evaluator *evaluator, Regex *regex, const char *subject, size_t length, size_t start,
                        bool must_advance)
{
    RegexCache *cache = evaluator->regexes;
    if (!evaluator_spend(evaluator, 1))
        return (RegexMatch){.groups = -1};
    if (!regex->counted)
        pay_for_uncounted(evaluator, length - start + 1);
    else
        pcre2_set_match_limit(cache->context, UINT32_MAX);
    if (regex->counted && !regex->jitted && (++regex->uses == USES_BEFORE_JIT || regex->failures != NULL)) {
        regex->jitted = true;
        pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
    }

    size_t allowance = (size_t)evaluator->steps_left * BYTES_PER_STEP;
    /* A later search of the same subject need not check its encoding again. */
    uint32_t options = (must_advance ? PCRE2_NOTEMPTY_ATSTART : 0) | (start > 0 ? PCRE2_NO_UTF_CHECK : 0);
    int groups = run_or_recall(cache, regex, subject, length, (Search){start, options, allowance});
    evaluator_spend_bytes(evaluator, allowance - cache->bytes_left);
    if (groups == PCRE2_ERROR_CALLOUT || groups == PCRE2_ERROR_MATCHLIMIT || groups == PCRE2_ERROR_HEAPLIMIT)
        evaluator->halt = HALT_WORK;
    return (RegexMatch){groups == PCRE2_ERROR_NOMATCH ? 0 : groups, pcre2_get_ovector_pointer(regex->match)};
}

Value regex_test(Evaluator *evaluator, Regex *regex, const char *subject, size_t length)
{
    RegexMatch match = regex_search(evaluator, regex, subject, length, 0, false);
    return match.groups < 0 ? VALUE_OF_ERROR : value_boolean(match.groups > 0);
}

bool regex_expand(Evaluator *evaluator, GString *out, const char *replacement, const char *subject,
                  RegexMatch match)
{
    for (const char *cursor = replacement; *cursor != '\0'; cursor++) {
        if (*cursor != '\\' || !g_ascii_isdigit(cursor[1])) {
            g_string_append_c(out, *cursor);
            continue;
        }
        int group = g_ascii_digit_value(*++cursor);
        if (group >= match.groups)
            return false;
        const size_t *span = match.offsets + (ptrdiff_t)2 * group;
        size_t length = span[1] > span[0] ? span[1] - span[0] : 0;
        if (!evaluator_spend(evaluator, 1 + length / BYTES_PER_STEP))
            return false;
        if (length > 0)
            g_string_append_len(out, subject + span[0], (gssize)length);
    }
    return evaluator_spend_bytes(evaluator, strlen(replacement));
}
