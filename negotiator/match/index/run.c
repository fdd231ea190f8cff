/* Binding a program to a job's values, and running it on the lanes of a leaf. */
#include "negotiator/match/index/index-private.h"
#include "negotiator/pool/hash.h"

enum {
    VERDICTS_PER_PAGE = 16,
    MOST_MEMOS = 1 << 16,
    MEMOS_PER_SLOT = 8,
};

static bool is_input(const Term *term)
{
    return term->kind <= TERM_UNSURE;
}

Atom job_input(Index *index, const Folded *folded, uint32_t position, const Viewpoint *job)
{
    Sides *sides = &index->sides;
    const Term *term = &folded->program->terms[position];
    const Expr *own = folded->program->side == SIDE_JOB ? folded->exprs[position] : NULL;
    if (term->kind == TERM_JOB_ATTRIBUTE)
        return sides_attribute(sides, term->name, job);
    if (term->kind == TERM_WATCHED)
        return watched_class(sides, term->watched, job);
    if (term->kind == TERM_OPAQUE)
        return sides_class(sides, job, own, term->names);
    return job->unknown_count > 0 ? sides_evaluate_alone(sides, own, job, false)
                                  : sides_evaluate(sides, own, &job->scope, NULL);
}

static Column *input_column(Section *section, const Program *program, uint32_t root, uint32_t position)
{
    const Term *term = &program->terms[position];
    if (term->kind == TERM_SLOT_ATTRIBUTE)
        return column_for_names(section, COLUMN_ATTRIBUTE, term->name);
    if (term->kind == TERM_OPAQUE && program->side == SIDE_JOB)
        return column_for_names(section, COLUMN_NAMES_CLASS, term->names);
    if (program->side == SIDE_SLOT && (term->kind == TERM_OPAQUE || term->kind == TERM_HOLE))
        return column_for_term(section, term->kind == TERM_HOLE ? COLUMN_HOLE : COLUMN_OPAQUE_CLASS, root,
                               position);
    return NULL;
}

/* An atom in a key. */
typedef struct {
    uint64_t type;
    Cell cell;
} KeyAtom;

typedef struct {
    uint64_t section, program, root;
    KeyAtom atoms[];
} BindingKey;

Binding *program_bind(Index *index, Section *section, const Folded *folded, uint32_t root,
                      const Viewpoint *job)
{
    const Program *program = folded->program;
    BindingKey *key =
        (BindingKey *)index_key(index, (sizeof *key + program->count * sizeof(KeyAtom)) / sizeof(uintptr_t));
    *key = (BindingKey){(uintptr_t)section, (uintptr_t)program, root};
    size_t count = 0;
    for (uint32_t i = 0; i < program->count; i++) {
        if (!term_is_from_job(program, &program->terms[i]))
            continue;
        Atom atom = job_input(index, folded, i, job);
        if (atom.type == LANE_BOXED && program->terms[i].kind != TERM_OPAQUE &&
            program->terms[i].kind != TERM_WATCHED)
            atom.cell.box = sides_canonical(&index->sides, atom.cell.box);
        key->atoms[count++] = (KeyAtom){atom.type, atom.cell};
    }

    /* Most jobs give a program the values that the last one did. A record follows its key. */
    size_t key_size = sizeof *key + count * sizeof(KeyAtom);
    Binding **recent =
        &index->recent_bindings[hash_step(key->section + root, key->program) % RECENT_BINDINGS];
    bool is_new = false;
    if (*recent == NULL || (*recent)->folded.program != program ||
        memcmp((char *)*recent - key_size, key, key_size) != 0)
        *recent = intern_record(&index->plan_store, (const uintptr_t *)key, key_size / sizeof(uintptr_t),
                                sizeof(Binding) + program->count * sizeof(Input), &is_new);
    Binding *binding = *recent;
    binding->users++;
    if (!is_new)
        return binding;
    binding->folded = *folded;
    binding->job = job;
    binding->root = root;
    const KeyAtom *next = key->atoms;
    for (uint32_t i = 0; i < program->count; i++) {
        const Term *term = &program->terms[i];
        Input *input = &binding->inputs[i];
        if (!is_input(term))
            continue;
        input->column = input_column(section, program, root, i);
        input->atom = term->kind == TERM_CONSTANT ? atom_of_plain(expr_literal(term->constant)) : ATOM_UNSURE;
        if (term_is_from_job(program, term)) {
            input->atom = (Atom){(LaneType)next->type, next->cell};
            next++;
        }
    }
    return binding;
}

typedef struct {
    Index *index;
    const Binding *binding;
    const Term *terms;
    const Leaf *leaf;
} Run;

/* Where a job class's memos start. They are neighbours, so that a leaf touches few cache lines. */
static size_t first_memo(Index *index, uint32_t job_class)
{
    if (G_UNLIKELY(index->memos == NULL)) {
        size_t wanted = MIN(MOST_MEMOS, (size_t)index->matcher->pool->offering->len * MEMOS_PER_SLOT);
        index->memo_mask = ((size_t)1 << g_bit_storage(wanted - 1)) - 1;
        index->memos = g_new0(Memo, index->memo_mask + 1);
    }
    return hash_step(0, job_class);
}

static Atom evaluate_opaque(const Run *run, uint32_t position, const Entrant *entrant)
{
    Matcher *matcher = run->index->matcher;
    Sides *sides = &run->index->sides;
    const Scope slot = slot_scope(matcher, entrant->state, matcher->slot_figures);
    const Binding *binding = run->binding;
    if (binding->folded.program->side == SIDE_JOB)
        return sides_evaluate(sides, binding->folded.exprs[position], &binding->job->scope, &slot);
    const Expr *expr = seating_root(entrant->seating, binding->root)->exprs[position];
    return sides_evaluate(sides, expr, &slot, &binding->job->scope);
}

/* Evaluated once for each pair of classes that the memos hold. */
static void run_opaque(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    const Input *input = &run->binding->inputs[position];
    if (input->atom.type == LANE_UNSURE) {
        lanes_fill(out, ATOM_UNSURE);
        return;
    }
    const Block *classes = column_block(run->index, input->column, run->leaf, active);
    lanes_clear(out);
    out->types.of[LANE_UNSURE] = classes->types.of[LANE_UNSURE] & active;
    Index *index = run->index;
    uint32_t job_class = (uint32_t)input->atom.cell.bits;
    size_t first = first_memo(index, job_class);
    /* Most results are booleans, whose masks can stay in registers. */
    Mask booleans = 0;
    Mask truth = 0;
    for (Mask rest = classes->types.of[LANE_BOXED] & active; rest != 0;) {
        unsigned lane = take_lane(&rest);
        uint32_t slot_class = (uint32_t)classes->cells[lane].bits;
        Memo *memo = &index->memos[(first + slot_class) & index->memo_mask];
        if (memo->job_class != job_class || memo->slot_class != slot_class)
            *memo = (Memo){job_class, slot_class, evaluate_opaque(run, position, &run->leaf->lanes[lane])};
        if (memo->result.type == LANE_BOOLEAN) {
            booleans |= lane_bit(lane);
            truth |= (Mask)(memo->result.cell.bits != 0) << lane;
        } else {
            lane_types_add(&out->types, lane_bit(lane),
                           position == 0 ? atom_of_whole(memo->result) : memo->result);
            out->own[lane] = memo->result.cell;
        }
    }
    out->types.of[LANE_BOOLEAN] = booleans;
    out->types.truth = truth;
}

static void run_watched(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    Index *index = run->index;
    Matcher *matcher = index->matcher;
    Atom class = run->binding->inputs[position].atom;
    lanes_clear(out);
    while (active != 0 && class.type != LANE_UNSURE) {
        unsigned lane = take_lane(&active);
        const SlotState *state = run->leaf->lanes[lane].state;
        const Viewpoint slot = {.scope = slot_scope(matcher, state, matcher->slot_figures),
                                .side = SIDE_SLOT};
        Atom result =
            watched_evaluate(&index->sides, run->terms[position].watched, class, run->binding->job, &slot);
        lane_types_add(&out->types, lane_bit(lane), position == 0 ? atom_of_whole(result) : result);
        out->own[lane] = result.cell;
    }
    out->types.of[LANE_UNSURE] |= active;
}

static void run_term(const Run *run, uint32_t position, Mask active, Lanes *out);

static uint32_t after(const Run *run, uint32_t position)
{
    return position + run->terms[position].size;
}

static void run_lazy(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    Operator op = run->terms[position].op;
    run_term(run, position + 1, active, out);
    if (op != OP_ELVIS)
        lanes_make_logical(out, active);
    Mask open = op == OP_ELVIS ? out->types.of[LANE_UNDEFINED] & active : lanes_unsettled(op, out, active);
    if (open == 0)
        return;
    Lanes right;
    run_term(run, after(run, position + 1), open, &right);
    if (op == OP_ELVIS) {
        lanes_merge(out, open, &right);
    } else {
        lanes_make_logical(&right, open);
        lanes_apply_logical(op, out, &right, open);
    }
}

static void run_strict(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    Lanes left;
    Lanes right;
    run_term(run, position + 1, active, &left);
    run_term(run, after(run, position + 1), active, &right);
    lanes_apply(run->terms[position].op, &left, &right, active, out);
}

static void run_conditional(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    run_term(run, position + 1, active, out);
    lanes_make_logical(out, active);
    Mask decided = out->types.of[LANE_BOOLEAN] & active;
    const Mask branches[] = {decided & out->types.truth, decided & ~out->types.truth};
    position++;
    for (size_t i = 0; i < G_N_ELEMENTS(branches); i++) {
        position = after(run, position);
        if (branches[i] == active) {
            run_term(run, position, active, out);
        } else if (branches[i] != 0) {
            Lanes branch;
            run_term(run, position, branches[i], &branch);
            lanes_merge(out, branches[i], &branch);
        }
    }
}

static void run_unary(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    Lanes operand;
    run_term(run, position + 1, active, &operand);
    if (run->terms[position].kind == TERM_UNARY) {
        lanes_apply_unary(run->terms[position].op, &operand, active, out);
        return;
    }
    lanes_fill(out, (Atom){.type = LANE_REAL});
    lanes_numbers(&operand, active, out->own);
    out->types.of[LANE_UNSURE] = operand.types.of[LANE_UNSURE];
    out->types.of[LANE_REAL] = ~operand.types.of[LANE_UNSURE];
}

static void run_term(const Run *run, uint32_t position, Mask active, Lanes *out)
{
    const Term *term = &run->terms[position];
    const Input *input = &run->binding->inputs[position];
    if (term->kind == TERM_OPAQUE) {
        run_opaque(run, position, active, out);
    } else if (term->kind == TERM_WATCHED) {
        run_watched(run, position, active, out);
    } else if (input->column != NULL) {
        const Block *block = column_block(run->index, input->column, run->leaf, active);
        out->types = block->types;
        out->cells = block->cells;
    } else if (is_input(term)) {
        lanes_fill(out, input->atom);
    } else if (term->kind == TERM_CONDITIONAL) {
        run_conditional(run, position, active, out);
    } else if (term->kind != TERM_BINARY) {
        run_unary(run, position, active, out);
    } else if (term->op == OP_AND || term->op == OP_OR || term->op == OP_ELVIS) {
        run_lazy(run, position, active, out);
    } else {
        run_strict(run, position, active, out);
    }
}

static void program_run(Index *index, const Binding *binding, const Leaf *leaf, Mask active, Lanes *out)
{
    run_term(&(Run){index, binding, binding->folded.program->terms, leaf}, 0, active, out);
}

static bool is_remembered(const Binding *binding)
{
    return binding->users > 1 && !binding->folded.program->live;
}

/* For a program that is remembered: more lanes cost little more, unless the evaluator is called for each,
 * or they may be set aside. */
static Mask worth_running(const Index *index, const Binding *binding, const Leaf *leaf, Mask active)
{
    return binding->folded.program->opaque || index_bars_pairs(index) ? active : leaf->occupied;
}

void rank_run(Index *index, Binding *binding, const Leaf *leaf, Mask active, Lanes *out)
{
    if (!is_remembered(binding) || binding->folded.program->count == 1) {
        program_run(index, binding, leaf, active, out);
        return;
    }
    Block **place =
        (Block **)by_leaf(&binding->results, &index->plan_store, leaf->id, leaf->section->id_limit);
    if (*place == NULL)
        *place = intern_allocate(&index->plan_store, sizeof(Block));
    Block *block = *place;
    block->filled &= ~born_since(leaf, block->stamp);
    block->stamp = leaf->born_at;
    if (active & ~block->filled) {
        Mask missing = worth_running(index, binding, leaf, active) & ~block->filled;
        program_run(index, binding, leaf, missing, out);
        lanes_count_booleans(out, missing);
        lane_types_merge(&block->types, missing, &out->types);
        cells_copy(block->cells, missing, out->cells);
        block->filled |= missing;
    }
    out->types = block->types;
    out->cells = block->cells;
}

Verdict *verdict_at(Index *index, ByLeaf *pages, const Leaf *leaf)
{
    Verdict **page = (Verdict **)by_leaf(pages, &index->plan_store, leaf->id / VERDICTS_PER_PAGE,
                                         leaf->section->id_limit / VERDICTS_PER_PAGE + 1);
    if (G_UNLIKELY(*page == NULL))
        *page = intern_allocate(&index->plan_store, VERDICTS_PER_PAGE * sizeof(Verdict));
    Verdict *verdict = &(*page)[leaf->id % VERDICTS_PER_PAGE];
    if (verdict->known != 0)
        verdict->known &= ~born_since(leaf, verdict->stamp);
    verdict->stamp = leaf->born_at;
    return verdict;
}

Mask clause_run(Index *index, Binding *binding, const Leaf *leaf, Mask active, Mask *unsure)
{
    Verdict once = {0};
    Verdict *verdict = is_remembered(binding) ? verdict_at(index, &binding->results, leaf) : &once;
    if (active & ~verdict->known) {
        Mask missing =
            (verdict != &once ? worth_running(index, binding, leaf, active) : active) & ~verdict->known;
        Lanes result;
        program_run(index, binding, leaf, missing, &result);
        verdict->known |= missing;
        verdict->unsure = (verdict->unsure & ~missing) | (result.types.of[LANE_UNSURE] & missing);
        lanes_make_logical(&result, missing);
        verdict->passing = (verdict->passing & ~missing) | lanes_true(&result, missing);
    }
    if (verdict != &once && (leaf->occupied & (~verdict->known | verdict->passing | verdict->unsure)) == 0)
        binding_note_failure(index, binding, leaf);
    *unsure |= verdict->unsure & active;
    return (verdict->passing | verdict->unsure) & active;
}
