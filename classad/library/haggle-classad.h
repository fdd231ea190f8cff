/* HTCondor's ClassAd language: parsing, evaluation and every file format.
 *
 * Expressions and ads never change once made, and any function may be called from any thread. A result that
 * is not const belongs to the caller: strings go to free(), and the rest to the _free function of their type,
 * which accepts NULL. A const result lives as long as the argument it came from.
 *
 * A function with an `error` parameter gives NULL or false on failure, and then sets *error to a message for
 * free(), unless `error` is NULL. */
#ifndef HAGGLE_CLASSAD_H
#define HAGGLE_CLASSAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct HaggleExpr HaggleExpr;
typedef struct HaggleAd HaggleAd;

/* Expressions */

/* In the bracketed syntax, where strings have C's escapes. */
HaggleExpr *haggle_expr_parse(const char *text, char **error);
HaggleExpr *haggle_expr_from_string(const char *string);
HaggleExpr *haggle_expr_from_integer(int64_t integer);
HaggleExpr *haggle_expr_from_real(double real);
/* Constant time. */
HaggleExpr *haggle_expr_copy(const HaggleExpr *expr);
void haggle_expr_free(HaggleExpr *expr);
/* Text that haggle_expr_parse() reads back. */
char *haggle_expr_print(const HaggleExpr *expr);

/* Evaluation */

/* The value, as a constant expression; never NULL. Either ad may be NULL. A NULL expression is undefined, so
 * the result of haggle_ad_lookup() needs no check. */
HaggleExpr *haggle_evaluate(const HaggleExpr *expr, const HaggleAd *my, const HaggleAd *target);
/* The same, with time() and CurrentTime giving `now`, in seconds since 1970. */
HaggleExpr *haggle_evaluate_at(const HaggleExpr *expr, const HaggleAd *my, const HaggleAd *target,
                               int64_t now);
/* Whether each ad's Requirements are true of the other. */
bool haggle_match(const HaggleAd *first, const HaggleAd *second);

typedef enum {
    HAGGLE_UNDEFINED,
    HAGGLE_ERROR,
    HAGGLE_BOOLEAN,
    HAGGLE_INTEGER,
    HAGGLE_REAL,
    HAGGLE_STRING,
    HAGGLE_LIST,
    HAGGLE_AD,
    HAGGLE_ABSOLUTE_TIME,
    HAGGLE_RELATIVE_TIME,
    HAGGLE_UNEVALUATED, /* no constant */
} HaggleType;

HaggleType haggle_expr_type(const HaggleExpr *expr);
/* True, or a number other than zero. */
bool haggle_expr_is_true(const HaggleExpr *expr);
/* A boolean, a number or a time in seconds; otherwise the fallback. An integer is cut toward zero. */
int64_t haggle_expr_integer(const HaggleExpr *expr, int64_t fallback);
double haggle_expr_real(const HaggleExpr *expr, double fallback);
/* These give NULL or 0 for another type. The items of a list and the attributes of an ad are unevaluated. */
const char *haggle_expr_string(const HaggleExpr *expr);
const HaggleAd *haggle_expr_ad(const HaggleExpr *expr);
size_t haggle_expr_length(const HaggleExpr *list);
const HaggleExpr *haggle_expr_item(const HaggleExpr *list, size_t index);

/* Ads */

/* Exactly one ad, in any format. */
HaggleAd *haggle_ad_parse(const char *text, char **error);
/* A new ad with one attribute set, or removed if `expr` is NULL. `ad` may be NULL. */
HaggleAd *haggle_ad_with(const HaggleAd *ad, const char *name, const HaggleExpr *expr);
/* Constant time. */
HaggleAd *haggle_ad_copy(const HaggleAd *ad);
void haggle_ad_free(HaggleAd *ad);

/* NULL if absent. Names ignore letter case. */
const HaggleExpr *haggle_ad_lookup(const HaggleAd *ad, const char *name);
/* Gives the next attribute, in no stated order, or false. Start with *cursor at 0. */
bool haggle_ad_next(const HaggleAd *ad, size_t *cursor, const char **name, const HaggleExpr **expr);

/* Files */

/* The ad is borrowed for the call. Returning false ends the read, which is no failure. */
typedef bool (*HaggleAdVisitor)(const HaggleAd *ad, void *data);
/* Visits each ad of a file in any format, in order, on the calling thread. "-" is standard input. */
bool haggle_ads_read(const char *path, HaggleAdVisitor visit, void *data, char **error);

typedef enum {
    HAGGLE_FORMAT_LONG,
    HAGGLE_FORMAT_BRACKETED,
    HAGGLE_FORMAT_JSON,
    HAGGLE_FORMAT_JSON_LINES,
    HAGGLE_FORMAT_XML,
} HaggleFormat;

/* A whole document. */
char *haggle_ads_print(const HaggleAd *const *ads, size_t count, HaggleFormat format);

#ifdef __cplusplus
}
#endif

#endif
