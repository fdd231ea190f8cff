/* What the reader asks of a format.
 *
 * A dialect cuts its text into pieces of one attribute each. The cache decodes a piece only the first time
 * it meets it, and skips over pieces that come in the order they came before, so that the parsers see a small
 * part of a large file. */
#pragma once

#include "classad/formats/ad-cache.h"

/* What JSON puts around an expression, once its escapes are undone. */
#define JSON_EXPR_START "/Expr("
#define JSON_EXPR_END ")/"

/* The decoding of one piece. */
typedef struct {
    const char *name; /* borrowed from the piece or the decoder */
    size_t name_length;
    const Expr *value;
    size_t error_offset;
} DecodedAttribute;

/* Of the formats that enclose each ad, and lists of ads, in brackets. */
typedef struct {
    char open_list, close_list, open_ad, close_ad, separator;
} Punctuation;

/* A reader's place in a buffer. The text ends in a line end when `ended` is set. */
typedef struct {
    AdCache *cache;
    const Punctuation *punctuation; /* the dialect's */
    const char *cursor, *end;
    bool ended;  /* no more text will come */
    size_t line; /* of the cursor */
    bool in_ad;
    int open_lists; /* lists of ads opened less lists closed */
    GError *error;  /* at the cursor */
} Scan;

typedef enum {
    STEP_ON,
    STEP_AD_BEGINS,
    STEP_AD_ENDS,
    STEP_NEEDS_TEXT, /* the cursor stays before whatever is incomplete */
    STEP_FAILED,
} ScanStep;

typedef struct {
    /* Each passes one thing. */
    ScanStep (*between_ads)(Scan *scan);
    ScanStep (*within_ad)(Scan *scan);
    /* A piece that ends in this byte is the same piece whatever follows it. */
    char terminator;
    char name_end; /* the byte after which the value stands */
    bool is_markup;
    const Punctuation *punctuation; /* or NULL */
    /* Texts whose second byte most likely lies between ads; NULL-terminated. */
    const char *const *gaps;

    /* *decoder starts as NULL, and is the dialect's to keep between pieces. */
    bool (*decode)(void **decoder, const char *text, size_t length, DecodedAttribute *attribute,
                   GError **error);
    GDestroyNotify decoder_free;
} Dialect;

extern const Dialect long_dialect, long_dialect_new_syntax, bracketed_dialect, json_dialect, xml_dialect;

AdCache *ad_cache_for_dialect(const Dialect *dialect);
/* Adds pieces, and moves the cursor over them, for as long as they are the ones that the cache expects. */
void ad_cache_follow(Scan *scan);
/* Adds the piece from the cursor up to `end`, and moves the cursor there, or to the fault. */
ScanStep ad_cache_add_piece(Scan *scan, const char *end);
/* The attributes of the ad being read. */
size_t ad_cache_count(const AdCache *cache);
/* Name, Owner, ClusterId or ProcId, if the ad being read has two values for it; else NULL. */
const Name *ad_cache_conflict(const AdCache *cache);

size_t count_line_ends(const char *text, const char *end);
void scan_move(Scan *scan, const char *to);
ScanStep scan_fail(Scan *scan, const char *at, const char *cause);
/* For an ad that lacks its `closer`: asks for more text or, if there is none, fails at the first fault. */
ScanStep scan_unclosed_ad(Scan *scan, const char *closer);
const char *skip_space(const char *text, const char *end);
bool starts_with(const char *text, const char *end, const char *start);
/* Whether this starts a line of no content: `# comment`, `-- Schedd: ...` or `*** Offset = ...`. */
bool starts_remark(const char *text, const char *end);
/* Passes spaces, a byte-order mark or a remark. False if something else is at the cursor. */
bool scan_filler(Scan *scan, ScanStep *step);

/* Past the comment of the ClassAd language that starts here; `text` if none does, NULL if it is not closed.
 */
const char *skip_comment(const char *text, const char *end);
/* Past spaces and such comments. */
const char *skip_blank(const char *text, const char *end);

/* Decodes `Name = expr`. */
bool assignment_decode(void **decoder, const char *text, const char *end, Syntax syntax,
                       DecodedAttribute *attribute, GError **error);
void assignment_decoder_free(void *decoder);
/* Past the bytes that a name may have without quotes. */
const char *skip_bare_name(const char *text, const char *end);

/* The steps of the formats that have punctuation. */
ScanStep enclosed_between_ads(Scan *scan);
ScanStep enclosed_within_ad(Scan *scan);
