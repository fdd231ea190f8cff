/* Looking up the slots for which a string of the job equals, or lists, or is listed in, a string of the slot,
 * as in `TARGET.Machine == "a"` or `stringListMember(Dataset, TARGET.Cached)`.
 *
 * A column's dictionary lists, for the hash of each string or of each word in one, the slots that have had
 * it. A probe is the lists for one job's strings. It may find too many slots, never too few, and the term is
 * still computed for those. So hashes may ignore case and spaces, and nothing is ever taken off a list. */
#include "negotiator/match/index/index-private.h"
#include "negotiator/pool/hash.h"

enum {
    /* With fewer different values, as for OpSys, jobs share bindings and so their results. */
    MANY_PROBES = 8,
    /* A probe is of use if it finds no more than this, and a few for each leaf. */
    FEW_SLOTS = 64,
    SLOTS_PER_LEAF = 2,
    /* Work on a longer string counts towards the evaluator's limits. */
    LONG_STRING_BYTES = 32 << 10,
};

/* Those of stringListMember() with two arguments. */
static const char DELIMITERS[] = ", \t\r\n";

typedef struct {
    const LaneRef **refs;
    uint32_t count;
} Postings;

struct Dictionary {
    SlotColumn *column;
    Section *section;
    bool of_words;
    uint32_t probes;
    uint32_t checked_at; /* by the section's clock */

    /* What the last probe found, as in ProbedLanes. */
    uint64_t found_by; /* its serial */
    uint32_t found_at, branch_room;
    Mask *lanes, *leaves;
};

struct Probe {
    Dictionary *dictionary;
    uint64_t serial;
    bool otherwise, finds_too_many;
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

static Postings *postings_of(const Dictionary *dictionary, const char *text, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isspace(text[i]))
            hash = hash * 1000003 + ((guchar)text[i] | ('a' ^ 'A'));
    const uintptr_t key[] = {(uintptr_t)dictionary, 0, (uintptr_t)hash};
    return intern_record(dictionary->section->store, key, G_N_ELEMENTS(key), sizeof(Postings));
}

/* Gives the lists for a string or for its words, one by one, and then NULL. */
static Postings *next_postings(const Dictionary *dictionary, const char **cursor, bool by_words)
{
    if (*cursor == NULL)
        return NULL;
    const char *start = *cursor + (by_words ? strspn(*cursor, DELIMITERS) : 0);
    size_t length = by_words ? strcspn(start, DELIMITERS) : strlen(start);
    *cursor = start[length] != '\0' ? start + length : NULL;
    return postings_of(dictionary, start, length);
}

static void post(Dictionary *dictionary, const LaneRef *ref, const Expr *string)
{
    InternStore *store = dictionary->section->store;
    const uintptr_t key[] = {(uintptr_t)dictionary, (uintptr_t)ref};
    const Expr **posted = intern_record(store, key, G_N_ELEMENTS(key), sizeof(Expr *));
    if (*posted == string)
        return;
    *posted = string;
    const char *cursor = expr_literal(string).string;
    for (Postings *list; (list = next_postings(dictionary, &cursor, dictionary->of_words)) != NULL;) {
        list->refs = with_room_for_one_more(store, list->refs, list->count);
        list->refs[list->count++] = ref;
    }
}

static void post_insertions(MatchIndex *index, Dictionary *dictionary)
{
    const Section *section = dictionary->section;
    for (const Branch *branch = section->branches; branch < section->branches + section->branch_count;
         branch++) {
        for (Mask leaves = branch->live & leaves_inserted_since(branch, dictionary->checked_at);
             leaves != 0;) {
            const Leaf *leaf = branch->leaves[take_lane(&leaves)];
            Mask lanes = leaf->occupied & inserted_since(leaf, dictionary->checked_at);
            const LaneBlock *block = column_block(index, dictionary->column, leaf, lanes);
            for (lanes &= block->strings; lanes != 0;) {
                unsigned lane = take_lane(&lanes);
                post(dictionary, leaf->lanes[lane].ref, block->cells[lane].box);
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
        if (dictionary->checked_at != section->clock)
            post_insertions(index, dictionary);
        size_t count = probe->count;
        for (uint32_t i = 0; i < probe->count; i++)
            count += probe->lists[i]->count;
        probe->finds_too_many = count > FEW_SLOTS + (size_t)section->id_limit * SLOTS_PER_LEAF;
        if (probe->finds_too_many)
            return false;
        find_lanes(probe);
    }
    *found = (ProbedLanes){dictionary->column, probe->otherwise, dictionary->lanes, dictionary->leaves};
    return true;
}

bool probe_finds_few(const Probe *probe)
{
    return probe != NULL && !probe->finds_too_many;
}

/* False if the value is not a string that can be looked up. */
static bool probe_add(MatchIndex *index, Probe *probe, Value value, bool by_words)
{
    if (value.type != VALUE_STRING || value.length > LONG_STRING_BYTES)
        return false;
    const char *cursor = value.string;
    for (Postings *list; (list = next_postings(probe->dictionary, &cursor, by_words)) != NULL;) {
        probe->lists = with_room_for_one_more(&index->plan_store, probe->lists, probe->count);
        probe->lists[probe->count++] = list;
    }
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
        added = probe_add(index, probe, evaluate_item(evaluator, list, i, &job->scope, &nobody), false);
    evaluator_reset(evaluator);
    return added;
}

static bool is_probed(const Term *term)
{
    if (term->size != 3 || term[1].kind > TERM_SLOT_ATTRIBUTE || term[2].kind > TERM_SLOT_ATTRIBUTE)
        return false;
    return term->kind == TERM_OPAQUE ||
           (term->kind == TERM_BINARY && term->op >= OP_EQUAL && term->op <= OP_ISNT);
}

static Dictionary *dictionary_for(Section *section, SlotColumn *column, bool of_words)
{
    Dictionary **dictionary = &column->dictionaries[of_words];
    if (*dictionary == NULL) {
        *dictionary = intern_allocate(section->store, sizeof **dictionary);
        **dictionary = (Dictionary){.column = column, .section = section, .of_words = of_words};
    }
    return *dictionary;
}

Probe *probe_new(MatchIndex *index, const BoundProgram *binding, uint32_t position)
{
    const Program *program = binding->folded.program;
    const Term *term = &program->terms[position];
    if (!is_probed(term))
        return NULL;
    bool job_is_second = binding->inputs[position + 1].column != NULL;
    uint32_t of_job = position + 1 + job_is_second;
    SlotColumn *column = binding->inputs[position + 2 - job_is_second].column;
    if (column == NULL || column->reads_usage || binding->inputs[of_job].column != NULL)
        return NULL;
    OpaqueCall call = term->kind == TERM_OPAQUE ? term->op : CALLS_ANYTHING;
    Atom atom = binding->inputs[of_job].atom;
    bool has_list =
        job_is_second && program->side == SIDE_JOB && program->terms[of_job].kind == TERM_PARAMETER;
    if (call == CALLS_MEMBER ? !has_list : atom.type != LANE_BOXED)
        return NULL;

    bool splits = call == CALLS_STRING_LIST_MEMBER;
    Probe probe = {.dictionary = dictionary_for(binding->section, column, splits && !job_is_second),
                   .serial = ++index->serial,
                   .otherwise =
                       term->kind == TERM_BINARY && (term->op == OP_NOT_EQUAL || term->op == OP_ISNT)};
    if (++probe.dictionary->probes <= MANY_PROBES)
        return NULL;
    bool added = call == CALLS_MEMBER
                     ? probe_add_items(index, &probe, binding->folded.exprs[of_job], binding->job)
                     : probe_add(index, &probe, expr_literal(atom.cell.box), splits && job_is_second);
    return added ? intern_enlarge(&index->plan_store, &probe, sizeof probe, sizeof probe) : NULL;
}
