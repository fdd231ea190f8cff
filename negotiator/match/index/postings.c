/* Looking up the slots for which a value of the job equals, or lists, or is listed in, a value of the slot,
 * or is a pattern for it, as in `TARGET.Machine == "a"` or `stringListMember(Dataset, TARGET.Cached)`.
 *
 * A column's dictionary lists, for the hash of each value or of each item or piece in one, the slots that
 * have had it. A probe is the lists for one job's values. It may find too many slots, never too few, and the
 * term is still computed for those. So hashes may ignore case and spaces, and nothing is ever taken off a
 * list. */
#include "negotiator/match/index/index-private.h"
#include "negotiator/match/index/patterns.h"
#include "negotiator/pool/hash.h"

enum {
    /* With fewer different values, as for OpSys, jobs share bindings and so their results. */
    MANY_PROBES = 8,
    /* Listing the pieces of each string costs about as much as trying these on it. */
    MANY_PATTERNS = 32,
    LONGEST_IN_PIECES = 256,
    /* A dictionary's longest is rounded up by this mask, so that it seldom grows. */
    LENGTH_MARGIN = 7,
    /* A probe is of use if it finds no more than this, and a few for each leaf. */
    FEW_SLOTS = 64,
    SLOTS_PER_LEAF = 2,
    /* Work on a longer string counts towards the evaluator's limits. */
    LONG_STRING_BYTES = 32 << 10,
};

/* Those of stringListMember() with two arguments. */
static const char USUAL_DELIMITERS[] = ", \t\r\n";
/* Those of stringListsIntersect(). */
static const char INTERSECTION_DELIMITERS[] = ", ";

typedef struct {
    const LaneRef **refs;
    uint32_t count;
} Postings;

typedef enum {
    OF_STRINGS,
    OF_NUMBERS,
    OF_PIECES, /* of strings; see patterns.h */
} DictionaryKind;

typedef struct {
    SlotColumn *column;
    Section *section;
    DictionaryKind kind;
    const char *delimiters; /* NULL unless it has the words of strings */
    size_t longest;         /* if it has pieces: none of its strings has more bytes */
    uint32_t probes;
    uint32_t checked_at; /* by the section's clock */

    /* What the last probe found, as in ProbedLanes. */
    uint64_t found_by; /* its serial */
    uint32_t found_at, branch_room;
    Mask *lanes, *leaves;
} Dictionary;

struct Probe {
    Dictionary *dictionary;
    uint64_t serial;
    bool otherwise, finds_too_many;
    size_t longest; /* as the dictionary's was; a pattern may be too much work on a longer string */
    uint32_t count;
    Postings **lists;
};

/* An array's room doubles at each power of two. */
static void *with_room_for_one_more(InternStore *store, void *items, uint32_t count)
{
    if ((count & (count - 1)) != 0)
        return items;
    return intern_enlarge(store, items, count * sizeof(void *), MAX(1, 2 * (size_t)count) * sizeof(void *));
}

static Postings *postings_of(const Dictionary *dictionary, uint64_t hash)
{
    const uintptr_t key[] = {(uintptr_t)dictionary, 0, (uintptr_t)(hash ^ hash >> 32)};
    return intern_record(dictionary->section->store, key, G_N_ELEMENTS(key), sizeof(Postings));
}

static Postings *postings_of_number(const Dictionary *dictionary, double number)
{
    /* The sum has no negative zero. */
    return postings_of(dictionary, (LaneCell){.number = number + 0.0}.bits);
}

static Postings *postings_of_text(const Dictionary *dictionary, const char *text, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isspace(text[i]))
            hash = hash * 1000003 + ((guchar)text[i] | ('a' ^ 'A'));
    return postings_of(dictionary, hash);
}

/* Gives the list for a string, or with delimiters those for its words one by one, and then NULL. */
static Postings *next_postings(const Dictionary *dictionary, const char **cursor, const char *delimiters)
{
    if (*cursor == NULL)
        return NULL;
    const char *start = *cursor + (delimiters != NULL ? strspn(*cursor, delimiters) : 0);
    size_t length = delimiters != NULL ? strcspn(start, delimiters) : strlen(start);
    *cursor = start[length] != '\0' ? start + length : NULL;
    return postings_of_text(dictionary, start, length);
}

static void add_posting(const Dictionary *dictionary, Postings *list, const LaneRef *ref)
{
    list->refs = with_room_for_one_more(dictionary->section->store, list->refs, list->count);
    list->refs[list->count++] = ref;
}

static void post_literal(const Dictionary *dictionary, const LaneRef *ref, const Expr *literal)
{
    const char *cursor = expr_literal(literal).type == VALUE_STRING ? expr_literal(literal).string : NULL;
    for (Postings *list; (list = next_postings(dictionary, &cursor, dictionary->delimiters)) != NULL;)
        add_posting(dictionary, list, ref);
}

static void post_pieces(Dictionary *dictionary, const LaneRef *ref, Value text)
{
    dictionary->longest = MAX(dictionary->longest, (size_t)text.length | LENGTH_MARGIN);
    if (dictionary->longest > LONGEST_IN_PIECES)
        return;
    for (size_t length = SHORTEST_PIECE; length <= LONGEST_PIECE; length++)
        for (size_t start = 0; start + length <= text.length; start++)
            add_posting(dictionary, postings_of_text(dictionary, text.string + start, length), ref);
}

static void post(Dictionary *dictionary, const LaneRef *ref, LaneCell value)
{
    const uintptr_t key[] = {(uintptr_t)dictionary, (uintptr_t)ref};
    struct {
        bool known;
        LaneCell value;
    } *posted = intern_record(dictionary->section->store, key, G_N_ELEMENTS(key), sizeof *posted);
    if (posted->known && posted->value.bits == value.bits)
        return;
    posted->known = true;
    posted->value = value;
    if (dictionary->kind == OF_NUMBERS) {
        add_posting(dictionary, postings_of_number(dictionary, value.number), ref);
    } else if (dictionary->kind == OF_PIECES) {
        post_pieces(dictionary, ref, expr_literal(value.box));
    } else if (dictionary->column->kind != COLUMN_LIST) {
        post_literal(dictionary, ref, value.box);
    } else {
        for (size_t i = 0; i < expr_child_count(value.box); i++)
            post_literal(dictionary, ref, expr_child(value.box, i));
    }
}

static void post_insertions(MatchIndex *index, Dictionary *dictionary)
{
    const Section *section = dictionary->section;
    if (dictionary->checked_at == section->clock)
        return;
    for (const Branch *branch = section->branches; branch < section->branches + section->branch_count;
         branch++) {
        for (Mask leaves = branch->live & leaves_inserted_since(branch, dictionary->checked_at);
             leaves != 0;) {
            const Leaf *leaf = branch->leaves[take_lane(&leaves)];
            Mask lanes = leaf->occupied & inserted_since(leaf, dictionary->checked_at);
            const LaneBlock *block = column_block(index, dictionary->column, leaf, lanes);
            for (lanes &= dictionary->kind == OF_NUMBERS ? numeric_lanes(&block->types) : block->strings;
                 lanes != 0;) {
                unsigned lane = take_lane(&lanes);
                post(dictionary, leaf->lanes[lane].ref, block->cells[lane]);
            }
        }
    }
    dictionary->checked_at = section->clock;
}

static void clear_found(Dictionary *dictionary)
{
    const Section *section = dictionary->section;
    if (dictionary->branch_room < section->branch_count) {
        size_t room = dictionary->branch_room = section->branch_count * 2;
        dictionary->leaves = intern_allocate(section->store, room * sizeof(Mask));
        dictionary->lanes = intern_allocate(section->store, room * LANE_COUNT * sizeof(Mask));
    }
    for (size_t i = 0; i < section->branch_count; i++)
        while (dictionary->leaves[i] != 0)
            dictionary->lanes[i * LANE_COUNT + take_lane(&dictionary->leaves[i])] = 0;
}

static void find_lanes(const Probe *probe)
{
    Dictionary *dictionary = probe->dictionary;
    clear_found(dictionary);
    for (uint32_t i = 0; i < probe->count; i++) {
        for (uint32_t j = 0; j < probe->lists[i]->count; j++) {
            const LaneRef *ref = probe->lists[i]->refs[j];
            if (ref->leaf == NULL || ref->leaf->section != dictionary->section)
                continue;
            dictionary->lanes[ref->leaf->id] |= lane_bit(ref->lane);
            dictionary->leaves[ref->leaf->id / LANE_COUNT] |= lane_bit(ref->leaf->id % LANE_COUNT);
        }
    }
    dictionary->found_by = probe->serial;
    dictionary->found_at = dictionary->section->clock;
}

bool probe_find(MatchIndex *index, Probe *probe, ProbedLanes *found)
{
    if (probe->finds_too_many)
        return false;
    Dictionary *dictionary = probe->dictionary;
    const Section *section = dictionary->section;
    if (dictionary->found_by != probe->serial || dictionary->found_at != section->clock) {
        post_insertions(index, dictionary);
        size_t count = probe->count;
        for (uint32_t i = 0; i < probe->count; i++)
            count += probe->lists[i]->count;
        probe->finds_too_many = dictionary->longest > probe->longest ||
                                count > FEW_SLOTS + (size_t)section->id_limit * SLOTS_PER_LEAF;
        if (probe->finds_too_many)
            return false;
        find_lanes(probe);
    }
    *found = (ProbedLanes){dictionary->column, dictionary->kind == OF_NUMBERS, probe->otherwise,
                           dictionary->lanes, dictionary->leaves};
    return true;
}

bool probe_finds_few(const Probe *probe)
{
    return probe != NULL && !probe->finds_too_many;
}

static void probe_add(MatchIndex *index, Probe *probe, Postings *list)
{
    probe->lists = with_room_for_one_more(&index->plan_store, probe->lists, probe->count);
    probe->lists[probe->count++] = list;
}

/* False if the value is not a string that can be looked up. */
static bool probe_add_string(MatchIndex *index, Probe *probe, Value value, const char *delimiters)
{
    if (value.type != VALUE_STRING || value.length > LONG_STRING_BYTES)
        return false;
    const char *cursor = value.string;
    for (Postings *list; (list = next_postings(probe->dictionary, &cursor, delimiters)) != NULL;)
        probe_add(index, probe, list);
    return true;
}

/* For a list that reads the job alone. */
static bool probe_add_items(MatchIndex *index, Probe *probe, const Expr *expr, const PartialScope *job)
{
    static const Scope nobody;
    if (job->unknown_count > 0)
        return false;
    Evaluator *evaluator = index->matcher->evaluator;
    Value list = evaluate(evaluator, expr, &job->scope, &nobody);
    bool added = list.type == VALUE_LIST;
    for (size_t i = 0; added && i < value_list_length(list); i++)
        added = probe_add_string(index, probe, evaluate_item(evaluator, list, i, &job->scope, &nobody), NULL);
    evaluator_reset(evaluator);
    return added;
}

static bool is_probed(const Term *term)
{
    if (term->size < 3 || term[1].kind > TERM_SLOT_ATTRIBUTE || term[2].kind > TERM_SLOT_ATTRIBUTE)
        return false;
    return term->kind == TERM_OPAQUE ||
           (term->kind == TERM_BINARY && term->op >= OP_EQUAL && term->op <= OP_ISNT);
}

/* NULL while few have asked for it. */
static Dictionary *dictionary_for(Section *section, SlotColumn *column, DictionaryKind kind,
                                  const char *delimiters)
{
    const uintptr_t key[] = {(uintptr_t)column, kind, (uintptr_t)delimiters};
    Dictionary *dictionary = intern_record(section->store, key, G_N_ELEMENTS(key), sizeof *dictionary);
    if (dictionary->probes++ == 0)
        *dictionary = (Dictionary){column, section, kind, delimiters, .probes = 1};
    return dictionary->probes > (kind == OF_PIECES ? MANY_PATTERNS : MANY_PROBES) ? dictionary : NULL;
}

/* These give false if the term is not to be looked up. */

static bool probe_for_value(MatchIndex *index, Probe *probe, Section *section, SlotColumn *column, Atom atom)
{
    bool is_number = atom.type == LANE_INTEGER || (atom.type == LANE_REAL && !isnan(atom.cell.number));
    if (!is_number && atom.type != LANE_BOXED)
        return false;
    probe->dictionary = dictionary_for(section, column, is_number ? OF_NUMBERS : OF_STRINGS, NULL);
    if (probe->dictionary == NULL)
        return false;
    if (is_number)
        probe_add(index, probe, postings_of_number(probe->dictionary, atom.cell.number));
    return is_number || probe_add_string(index, probe, expr_literal(atom.cell.box), NULL);
}

static bool is_filled_string(Atom boxed)
{
    return expr_literal(boxed.cell.box).type == VALUE_STRING && expr_literal(boxed.cell.box).length > 0;
}

static const char *delimiters_of(const Term *term)
{
    if (term->op == CALLS_MEMBER)
        return NULL;
    if (term->op == CALLS_STRING_LISTS_INTERSECT)
        return INTERSECTION_DELIMITERS;
    return term->size > 3 ? expr_literal(term[3].constant).string : USUAL_DELIMITERS;
}

static bool probe_for_membership(MatchIndex *index, Probe *probe, const BoundProgram *binding,
                                 uint32_t position)
{
    const Program *program = binding->folded.program;
    const Term *term = &program->terms[position];
    const TermInput *first = &binding->inputs[position + 1], *second = first + 1;
    SlotColumn *column = second->column != NULL ? second->column : first->column;
    Atom of_job = second->column != NULL ? first->atom : second->atom;
    bool both_list = term->op == CALLS_STRING_LISTS_INTERSECT || term->op == CALLS_STRING_LIST_SUBSET;
    bool slot_lists = both_list || second->column != NULL, job_lists = both_list || second->column == NULL;
    bool job_has_items = term->op == CALLS_MEMBER && job_lists;
    if (job_has_items ? program->side != SIDE_JOB || term[2].kind != TERM_PARAMETER
                      : of_job.type != LANE_BOXED)
        return false;
    /* A subset shares an item with the whole, unless it is empty, as any slot's may be. */
    if (term->op == CALLS_STRING_LIST_SUBSET && (first->column != NULL || !is_filled_string(of_job)))
        return false;
    if (term->op == CALLS_MEMBER && slot_lists)
        column = column_for(binding->section, COLUMN_LIST, column, 0, 0);
    probe->dictionary =
        dictionary_for(binding->section, column, OF_STRINGS, slot_lists ? delimiters_of(term) : NULL);
    if (probe->dictionary == NULL)
        return false;
    if (job_has_items)
        return probe_add_items(index, probe, binding->folded.exprs[position + 2], binding->job);
    return probe_add_string(index, probe, expr_literal(of_job.cell.box),
                            job_lists ? delimiters_of(term) : NULL);
}

/* One that is not gives an error for every slot. */
static bool is_well_formed(PartialEvaluator *partial, Value pattern, Value options)
{
    if (partial->pattern_test == NULL)
        partial->pattern_test = partial_keep(partial, expr_parse_trusted("regexp(Pattern, \"\", Options)"));
    const Override arguments[] = {{NAME("Pattern"), pattern}, {NAME("Options"), options}};
    const Scope scope = {NULL, arguments, G_N_ELEMENTS(arguments)};
    return evaluate(partial->matcher->evaluator, partial->pattern_test, &scope, NULL).type == VALUE_BOOLEAN;
}

static Postings *postings_of_piece(const Dictionary *dictionary, const Piece *piece)
{
    return postings_of_text(dictionary, piece->text, strlen(piece->text));
}

static size_t count_postings(const Piece *piece, void *dictionary)
{
    return postings_of_piece(dictionary, piece)->count;
}

static bool probe_for_pattern(MatchIndex *index, Probe *probe, const BoundProgram *binding, uint32_t position)
{
    const Term *term = &binding->folded.program->terms[position];
    const TermInput *of_job = &binding->inputs[position + 1], *of_slot = of_job + 1;
    if (of_job->atom.type != LANE_BOXED)
        return false;
    const Value pattern = expr_literal(of_job->atom.cell.box);
    const Value options = term->size > 3 ? expr_literal(term[3].constant) : value_string("", 0);
    Dictionary *dictionary = probe->dictionary =
        dictionary_for(binding->section, of_slot->column, OF_PIECES, NULL);
    if (dictionary == NULL || strchr(options.string, 'x') != NULL ||
        !is_well_formed(&index->partial, pattern, options))
        return false;
    post_insertions(index, dictionary);
    probe->longest = dictionary->longest;
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    if (probe->longest > LONGEST_IN_PIECES ||
        !pattern_pieces(pattern.string, probe->longest, count_postings, dictionary, pieces))
        return false;
    for (guint i = 0; i < pieces->len; i++)
        probe_add(index, probe, postings_of_piece(dictionary, &g_array_index(pieces, Piece, i)));
    return true;
}

Probe *probe_new(MatchIndex *index, const BoundProgram *binding, uint32_t position)
{
    const Term *term = &binding->folded.program->terms[position];
    if (!is_probed(term))
        return NULL;
    const TermInput *left = &binding->inputs[position + 1], *right = left + 1;
    const TermInput *of_slot = left->column != NULL ? left : right, *of_job = of_slot == left ? right : left;
    if (of_slot->column == NULL || of_slot->column->reads_usage || of_job->column != NULL)
        return NULL;
    Probe probe = {.serial = ++index->serial,
                   .otherwise =
                       term->kind == TERM_BINARY && (term->op == OP_NOT_EQUAL || term->op == OP_ISNT)};
    bool made = term->kind != TERM_OPAQUE
                    ? probe_for_value(index, &probe, binding->section, of_slot->column, of_job->atom)
                : term->op == CALLS_REGEXP ? probe_for_pattern(index, &probe, binding, position)
                                           : probe_for_membership(index, &probe, binding, position);
    return made ? intern_enlarge(&index->plan_store, &probe, sizeof probe, sizeof probe) : NULL;
}
