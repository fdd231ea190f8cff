/* One pass over the pattern. A sequence of items has the best of these: each few neighbouring characters that
 * must occur once, with small classes spelled out, and each group that must occur. Alternatives have the
 * pieces of them all. Whatever else is understood only separates neighbours. */
#include "negotiator/match/index/patterns.h"

#include "classad/limits.h"

#include <math.h>
#include <string.h>

enum {
    MOST_SPELLINGS = 16, /* of some neighbours */
    MOST_GROUP_DEPTH = 16,
};

typedef struct {
    const char *cursor; /* NULL once the pattern is given up */
    double places;      /* in the longest text */
    PieceCountFunc count;
    void *data;
    GArray *pieces; /* those of the part being read come last */
    unsigned depth;
} PatternReader;

/* What is known of a part of the pattern. */
typedef struct {
    double texts; /* that have its pieces; infinite if it has none */
    double ways;  /* in which it can match from one place, at most */
    double tries; /* of items, to go through them all */
} PatternPart;

/* The characters that one item can match; none if they are too many to list. */
typedef struct {
    unsigned count;
    char characters[MOST_SPELLINGS];
} Choices;

typedef struct {
    PatternPart part;
    guint first_piece;
    Choices neighbours[LONGEST_PIECE];
    unsigned length, spellings;
} Sequence;

static const Choices DIGITS = {10, "0123456789"};

static bool skip(PatternReader *reader, const char *text)
{
    if (reader->cursor == NULL || !g_str_has_prefix(reader->cursor, text))
        return false;
    reader->cursor += strlen(text);
    return true;
}

/* The pieces from `start` on stand for the sequence if they are rarer than those it had. */
static void keep_rarer(PatternReader *reader, Sequence *sequence, guint start, double texts)
{
    if (texts < sequence->part.texts) {
        g_array_remove_range(reader->pieces, sequence->first_piece, start - sequence->first_piece);
        sequence->part.texts = texts;
    } else {
        g_array_set_size(reader->pieces, start);
    }
}

static void consider_neighbours(PatternReader *reader, Sequence *sequence)
{
    if (sequence->length < SHORTEST_PIECE)
        return;
    guint start = reader->pieces->len;
    double texts = 0;
    for (unsigned spelling = 0; spelling < sequence->spellings && texts < sequence->part.texts; spelling++) {
        Piece piece = {0};
        for (unsigned i = 0, rest = spelling; i < sequence->length; rest /= sequence->neighbours[i++].count)
            piece.text[i] = sequence->neighbours[i].characters[rest % sequence->neighbours[i].count];
        g_array_append_val(reader->pieces, piece);
        texts += (double)reader->count(&piece, reader->data);
    }
    keep_rarer(reader, sequence, start, texts);
}

static void end_neighbours(PatternReader *reader, Sequence *sequence)
{
    consider_neighbours(reader, sequence);
    sequence->length = 0;
    sequence->spellings = 1;
}

static bool has_room_for(const Sequence *sequence, const Choices *next)
{
    return sequence->length < LONGEST_PIECE && sequence->spellings * next->count <= MOST_SPELLINGS;
}

static void add_neighbour(PatternReader *reader, Sequence *sequence, const Choices *next)
{
    if (!has_room_for(sequence, next))
        consider_neighbours(reader, sequence);
    while (!has_room_for(sequence, next)) {
        sequence->spellings /= sequence->neighbours[0].count;
        memmove(sequence->neighbours, sequence->neighbours + 1, --sequence->length * sizeof(Choices));
    }
    sequence->neighbours[sequence->length++] = *next;
    sequence->spellings *= next->count;
}

/* From after its opening bracket. */
static Choices read_class(PatternReader *reader)
{
    bool listed = !skip(reader, "^");
    const char *next = reader->cursor, *end = next + strcspn(next, "[]\\");
    reader->cursor = *end == ']' && end > next ? end + 1 : NULL;
    Choices choices = {0};
    for (; listed && next < end; next++) {
        unsigned first = (guchar)*next;
        next += next + 2 < end && next[1] == '-' ? 2 : 0;
        listed = first <= (guchar)*next && choices.count + (guchar)*next - first < MOST_SPELLINGS;
        while (listed && first <= (guchar)*next)
            choices.characters[choices.count++] = (char)first++;
    }
    return listed ? choices : (Choices){0};
}

/* For any item but a group. */
static Choices read_item(PatternReader *reader)
{
    if (skip(reader, "["))
        return read_class(reader);
    if (skip(reader, "\\d"))
        return DIGITS;
    bool escaped = skip(reader, "\\");
    char character = *reader->cursor++;
    if (strchr(escaped ? "DwWsSbB" : ".^$", character) != NULL)
        return (Choices){0};
    if (escaped ? g_ascii_isalnum(character) : strchr("?*+{", character) != NULL)
        reader->cursor = NULL;
    return (Choices){1, {character}};
}

/* In how many ways the item before can be repeated; 0 if it just occurs once. */
static double read_repetition(PatternReader *reader)
{
    double ways = skip(reader, "?") ? 2 : skip(reader, "*") || skip(reader, "+") ? reader->places : 0;
    if (ways == 0 && skip(reader, "{")) {
        size_t length = strspn(reader->cursor, "0123456789,");
        ways = memchr(reader->cursor, ',', length) != NULL ? reader->places : 1;
        reader->cursor = reader->cursor[length] == '}' ? reader->cursor + length + 1 : NULL;
    }
    if (ways > 0)
        skip(reader, "?");
    return ways;
}

static PatternPart read_alternatives(PatternReader *reader);

/* From after its opening parenthesis. A group that repeats may take exponential work. */
static PatternPart read_group(PatternReader *reader)
{
    skip(reader, "?:");
    if (++reader->depth > MOST_GROUP_DEPTH)
        reader->cursor = NULL;
    PatternPart group = read_alternatives(reader);
    reader->depth--;
    if (!skip(reader, ")"))
        reader->cursor = NULL;
    return skip(reader, "?") ? (PatternPart){INFINITY, group.ways + 1, group.tries} : group;
}

static PatternPart read_sequence(PatternReader *reader)
{
    Sequence sequence = {.part = {INFINITY, 1, 1}, .first_piece = reader->pieces->len, .spellings = 1};
    while (reader->cursor != NULL && strchr("|)", *reader->cursor) == NULL) {
        PatternPart item = {.tries = 1};
        if (skip(reader, "(")) {
            end_neighbours(reader, &sequence);
            guint start = reader->pieces->len;
            item = read_group(reader);
            keep_rarer(reader, &sequence, start, item.texts);
        } else {
            const Choices choices = read_item(reader);
            item.ways = read_repetition(reader);
            if (choices.count > 0 && item.ways == 0)
                add_neighbour(reader, &sequence, &choices);
            else
                end_neighbours(reader, &sequence);
        }
        sequence.part.tries += sequence.part.ways * item.tries;
        sequence.part.ways *= MAX(item.ways, 1);
    }
    end_neighbours(reader, &sequence);
    return sequence.part;
}

static PatternPart read_alternatives(PatternReader *reader)
{
    PatternPart all = {0};
    do {
        PatternPart one = read_sequence(reader);
        all.texts += one.texts;
        all.ways += one.ways;
        /* Within a group, each way of matching also tries the group's end. */
        all.tries += one.tries + (reader->depth > 0 ? one.ways : 0);
    } while (skip(reader, "|"));
    return all;
}

bool pattern_pieces(const char *pattern, size_t longest, PieceCountFunc count, void *data, GArray *pieces)
{
    PatternReader reader = {pattern, (double)longest + 1, count, data, pieces, 0};
    skip(&reader, "(?i)");
    PatternPart whole = read_alternatives(&reader);
    /* A match may start at each place, and a try may cross the whole text. */
    double steps = reader.places * whole.tries * (1 + reader.places / BYTES_PER_STEP);
    return reader.cursor != NULL && *reader.cursor == '\0' && isfinite(whole.texts) &&
           2 * steps < LIMIT_STEPS;
}
