/* The bracketed form: `[ Name = expr; ... ]` for each ad, alone or in a list in braces. */
#include "classad/formats/dialect.h"

static const Punctuation punctuation = {'{', '}', '[', ']', ';'};

static ScanStep between_ads(Scan *scan)
{
    return enclosed_between_ads(scan, &punctuation);
}

static ScanStep within_ad(Scan *scan)
{
    return enclosed_within_ad(scan, &punctuation);
}

static bool decode(void **decoder, const char *text, size_t length, DecodedAttribute *attribute,
                   GError **error)
{
    const char *end = text + length - (text[length - 1] == punctuation.separator);
    return assignment_decode(decoder, text, end, SYNTAX_NEW, attribute, error);
}

const Dialect bracketed_dialect = {
    .between_ads = between_ads,
    .within_ad = within_ad,
    .terminator = ';',
    .name_end = '=',
    .gaps = (const char *const[]){"\n[", NULL},
    .decode = decode,
    .decoder_free = assignment_decoder_free,
};
