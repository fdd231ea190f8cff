/* The bracketed form: `[ Name = expr; ... ]` for each ad, alone or in a list in braces. */
#include "classad/formats/dialect.h"

static const Punctuation punctuation = {'{', '}', '[', ']', ';'};

static bool decode(void **decoder, const char *text, size_t length, DecodedAttribute *attribute,
                   GError **error)
{
    const char *end = text + length - (text[length - 1] == punctuation.separator);
    return assignment_decode(decoder, text, end, SYNTAX_NEW, attribute, error);
}

const Dialect bracketed_dialect = {
    .between_ads = enclosed_between_ads,
    .within_ad = enclosed_within_ad,
    .punctuation = &punctuation,
    .terminator = ';',
    .name_end = '=',
    .gaps = (const char *const[]){"\n[", NULL},
    .decode = decode,
    .decoder_free = assignment_decoder_free,
};
