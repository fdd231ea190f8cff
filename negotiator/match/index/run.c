/* Binding a program to a job's values, and running it on the lanes of a leaf.
 *
 * A run costs a few vector operations for each term, for all 64 lanes at once; only opaque and traced terms
 * call the evaluator. Jobs that give a program the same values share the binding. From its second user on it
 * keeps its results, so a clause that most jobs have is run once for each slot, not once for each job. */
#include "classad/random.h"
#include "negotiator/match/draws.h"
#include "negotiator/match/index/index-private.h"
#include "negotiator/pool/hash.h"

enum {
    RESULTS_PER_PAGE = 16,
    MOST_MEMOS = 1 << 16,
    MEMOS_PER_SLOT = 8,
};

static bool is_input(const Term *term)
{
    return term->kind <= TERM_UNRESOLVED;
}

static Atom job_parameter(PartialEvaluator *partial, const Expr *expr, const PartialScope *job)
{
    if (job->unknown_count > 0)
        return partial_evaluate_alone(partial, expr, job, false);
    /* Most are requests, for which the cut stands in. */
    const Override *cut =
        expr_kind(expr) == EXPR_REFERENCE ? find_override(&job->scope, expr_name(expr)) : NULL;
    Atom atom = cut != NULL ? atom_of_plain(cut->value) : ATOM_UNRESOLVED;
    return atom.type != LANE_UNRESOLVED ? atom : partial_evaluate(partial, expr, &job->scope, NULL);
}

Atom job_input(MatchIndex *index, const Folded *folded, uint32_t position, const PartialScope *job)
{
    PartialEvaluator *partial = &index->partial;
    const Term *term = &folded->program->terms[position];
    const Expr *own = folded->program->side == SIDE_JOB ? folded->exprs[position] : NULL;
    if (term->kind == TERM_JOB_ATTRIBUTE)
        return partial_attribute(partial, term->name, job);
    if (term->kind == TERM_JOB_EXPRESSION)
        return partial_evaluate_alone(partial, term->constant, job, true);
    if (term->kind == TERM_DRAW)
        return (Atom){LANE_INTEGER, {.bits = job_draw_key(index->job)}};
    if (term->kind == TERM_TRACED)
        return traced_reads_id(partial, term->traced, job);
    if (term->kind == TERM_OPAQUE)
        return partial_reads_id(partial, job, own, term->names);
    return job_parameter(partial, folded->exprs[position], job);
}

static SlotColumn *input_column(Section *section, const Program *program, uint32_t root, uint32_t position)
{
    const Term *term = &program->terms[position];
    if (term->kind == TERM_SLOT_ATTRIBUTE)
        return attribute_column(section, term->name);
    if (term->kind == TERM_SLOT_EXPRESSION)
        return column_for(section, COLUMN_EXPRESSION, term->constant, 0, 0);
    if (term->kind == TERM_DRAW)
        return column_for(section, COLUMN_DRAW_KEY, NULL, 0, 0);
    if (term->kind == TERM_OPAQUE && program->side == SIDE_JOB)
        return column_for(section, COLUMN_JOB_READS, term->names, 0, 0);
    if (program->side == SIDE_SLOT && (term->kind == TERM_OPAQUE || term->kind == TERM_PARAMETER))
        return column_for(section, term->kind == TERM_PARAMETER ? COLUMN_PARAMETER : COLUMN_OWN_READS, NULL,
                          root, position);
    return NULL;
}

/* `values` has a type and a cell for each term that is from the job. */
static void set_inputs(BoundProgram *binding, Section *section, const uint64_t *values)
{
    const Program *program = binding->folded.program;
    for (uint32_t i = 0; i < program->count; i++) {
        const Term *term = &program->terms[i];
        if (!is_input(term))
            continue;
        Atom atom =
            term->kind == TERM_CONSTANT ? atom_of_plain(expr_literal(term->constant)) : ATOM_UNRESOLVED;
        if (term_is_from_job(program, term)) {
            atom = (Atom){(LaneType)values[0], {.bits = values[1]}};
            values += 2;
        }
        binding->inputs[i] = (TermInput){input_column(section, program, binding->root, i), atom, NULL};
    }
}

BoundProgram *program_bind(MatchIndex *index, Section *section, const Folded *folded, uint32_t root,
                           const PartialScope *job)
{
    /* Most jobs give a program the values that the last one did, which spares the table. */
    const Program *program = folded->program;
    BoundProgram **recent =
        &index->recent_bindings[hash_step((uintptr_t)section + root, (uintptr_t)program) % RECENT_BINDINGS];
    BoundProgram *binding = *recent;
    bool same = binding != NULL && binding->folded.program == program && binding->section == section &&
                binding->root == root;

    uint64_t *key = g_newa(uint64_t, 3 + 2 * program->count);
    size_t length = 0;
    key[length++] = (uintptr_t)section;
    key[length++] = (uintptr_t)program;
    key[length++] = root;
    for (uint32_t i = 0; i < program->count; i++) {
        const Term *term = &program->terms[i];
        if (!term_is_from_job(program, term))
            continue;
        Atom atom = job_input(index, folded, i, job);
        if (atom.type == LANE_BOXED && term->kind != TERM_OPAQUE && term->kind != TERM_TRACED)
            atom.cell.box = partial_canonical(&index->partial, atom.cell.box);
        same = same && binding->inputs[i].atom.type == atom.type &&
               binding->inputs[i].atom.cell.bits == atom.cell.bits;
        key[length++] = atom.type;
        key[length++] = atom.cell.bits;
    }
    if (!same)
        binding = *recent = intern_record(&index->plan_store, (const uintptr_t *)key,
                                          length * sizeof *key / sizeof(uintptr_t),
                                          sizeof *binding + program->count * sizeof(TermInput));
    if (binding->users++ == 0) {
        *binding =
            (BoundProgram){.folded = *folded, .section = section, .job = job, .root = root, .users = 1};
        set_inputs(binding, section, key + 3);
        for (uint32_t i = 0; i < program->count; i++)
            binding->inputs[i].probe = probe_new(index, binding, i);
    }
    return binding;
}

typedef struct {
    MatchIndex *index;
    const BoundProgram *binding;
    const Term *terms;
    const Leaf *leaf;
} ProgramRun;

/* Where the memos of a job's reads id start. They are neighbours, so that a leaf touches few cache lines. */
static size_t first_memo(MatchIndex *index, uint32_t job_reads)
{
    if (G_UNLIKELY(index->memos == NULL)) {
        size_t wanted = MIN(MOST_MEMOS, (size_t)index->matcher->classes->offering->len * MEMOS_PER_SLOT);
        index->memo_mask = ((size_t)1 << g_bit_storage(wanted - 1)) - 1;
        index->memos = g_new0(OpaqueMemo, index->memo_mask + 1);
    }
    return hash_step(0, job_reads);
}

static Atom evaluate_opaque(const ProgramRun *run, uint32_t position, const IndexedSlot *indexed)
{
    Matcher *matcher = run->index->matcher;
    PartialEvaluator *partial = &run->index->partial;
    const Scope slot = slot_scope(matcher, indexed->state, matcher->slot_figures);
    const BoundProgram *binding = run->binding;
    if (binding->folded.program->side == SIDE_JOB)
        return partial_evaluate(partial, binding->folded.exprs[position], &binding->job->scope, &slot);
    const Expr *expr = program_at(indexed->programs, binding->root)->exprs[position];
    return partial_evaluate(partial, expr, &slot, &binding->job->scope);
}

#ifdef CHECK_INVARIANTS
static bool memo_is_current(const ProgramRun *run, uint32_t position, unsigned lane, const OpaqueMemo *memo)
{
    if (!index_may_check(run->index, CHECK_MEMOS))
        return true;
    Atom fresh = evaluate_opaque(run, position, &run->leaf->lanes[lane]);
    return fresh.type == memo->result.type && fresh.cell.bits == memo->result.cell.bits;
}
#endif

/* Evaluated once for each pair of reads ids that the memos hold. */
static void run_opaque(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    const TermInput *input = &run->binding->inputs[position];
    if (input->atom.type == LANE_UNRESOLVED) {
        lanes_fill(out, ATOM_UNRESOLVED);
        return;
    }
    const LaneBlock *ids = column_block(run->index, input->column, run->leaf, active);
    lanes_clear(out);
    out->types.of[LANE_UNRESOLVED] = ids->types.of[LANE_UNRESOLVED] & active;
    MatchIndex *index = run->index;
    uint32_t job_reads = (uint32_t)input->atom.cell.bits;
    size_t first = first_memo(index, job_reads);
    /* Most results are booleans, whose masks can stay in registers. */
    Mask booleans = 0;
    Mask truth = 0;
    for (Mask rest = ids->types.of[LANE_BOXED] & active; rest != 0;) {
        unsigned lane = take_lane(&rest);
        uint32_t slot_reads = (uint32_t)ids->cells[lane].bits;
        OpaqueMemo *memo = &index->memos[(first + slot_reads) & index->memo_mask];
        if (memo->job_reads != job_reads || memo->slot_reads != slot_reads)
            *memo =
                (OpaqueMemo){job_reads, slot_reads, evaluate_opaque(run, position, &run->leaf->lanes[lane])};
        INVARIANT(memo_is_current(run, position, lane, memo));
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

static void run_traced(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    MatchIndex *index = run->index;
    Matcher *matcher = index->matcher;
    Atom reads = run->binding->inputs[position].atom;
    lanes_clear(out);
    while (active != 0 && reads.type != LANE_UNRESOLVED) {
        unsigned lane = take_lane(&active);
        const SlotState *state = run->leaf->lanes[lane].state;
        const PartialScope slot = {.scope = slot_scope(matcher, state, matcher->slot_figures),
                                   .side = SIDE_SLOT};
        Atom result =
            traced_evaluate(&index->partial, run->terms[position].traced, reads, run->binding->job, &slot);
        lane_types_add(&out->types, lane_bit(lane), position == 0 ? atom_of_whole(result) : result);
        out->own[lane] = result.cell;
    }
    out->types.of[LANE_UNRESOLVED] |= active;
}

static void run_draw(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    const TermInput *input = &run->binding->inputs[position];
    const LaneBlock *keys = column_block(run->index, input->column, run->leaf, active);
    const Value bound = expr_literal(run->terms[position].constant);
    RankLevel level = run->binding->root == ROOT_JOB_RANK ? RANK_JOB : knob_level(run->binding->root);
    uint64_t job_key = input->atom.cell.bits;
    int64_t now = run->index->matcher->now;
    lanes_clear(out);
    out->types.of[bound.type] = active;
    while (active != 0) {
        unsigned lane = take_lane(&active);
        uint64_t seed = draw_seed(job_key, keys->cells[lane].bits, now, level);
        value_to_number(random_below(&seed, bound), &out->own[lane].number);
    }
}

static void run_term(const ProgramRun *run, uint32_t position, Mask active, Lanes *out);

static uint32_t after(const ProgramRun *run, uint32_t position)
{
    return position + run->terms[position].size;
}

static void run_lazy(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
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

static void run_strict(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    Lanes left;
    Lanes right;
    run_term(run, position + 1, active, &left);
    run_term(run, after(run, position + 1), active, &right);
    lanes_apply(run->terms[position].op, &left, &right, active, out);
}

static void run_conditional(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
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

static void run_unary(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    Lanes operand;
    run_term(run, position + 1, active, &operand);
    if (run->terms[position].kind == TERM_UNARY) {
        lanes_apply_unary(run->terms[position].op, &operand, active, out);
        return;
    }
    lanes_fill(out, (Atom){.type = LANE_REAL});
    lanes_numbers(&operand, active, out->own);
    out->types.of[LANE_UNRESOLVED] = operand.types.of[LANE_UNRESOLVED];
    out->types.of[LANE_REAL] = ~operand.types.of[LANE_UNRESOLVED];
}

static void compute_term(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    const Term *term = &run->terms[position];
    const TermInput *input = &run->binding->inputs[position];
    if (term->kind == TERM_OPAQUE) {
        run_opaque(run, position, active, out);
    } else if (term->kind == TERM_TRACED) {
        run_traced(run, position, active, out);
    } else if (term->kind == TERM_DRAW) {
        run_draw(run, position, active, out);
    } else if (input->column != NULL) {
        const LaneBlock *block = column_block(run->index, input->column, run->leaf, active);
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

/* Computes only the lanes that the term's probe, if it has one, does not settle. */
static void run_term(const ProgramRun *run, uint32_t position, Mask active, Lanes *out)
{
    Probe *probe = run->binding->inputs[position].probe;
    ProbedLanes found;
    if (probe == NULL || (active & (active - 1)) == 0 || !probe_find(run->index, probe, &found)) {
        compute_term(run, position, active, out);
        return;
    }
    Mask settled = active & ~found.lanes[run->leaf->id];
    const LaneBlock *block = column_block(run->index, found.column, run->leaf, active);
    settled &= found.of_numbers ? numeric_lanes(&block->types) : block->strings;
    if (settled != active)
        compute_term(run, position, active & ~settled, out);
    else
        lanes_clear(out);
    LaneTypes otherwise = {.of[LANE_BOOLEAN] = settled, .truth = found.otherwise ? settled : 0};
    lane_types_merge(&out->types, settled, &otherwise);
}

static void program_run(MatchIndex *index, const BoundProgram *binding, const Leaf *leaf, Mask active,
                        Lanes *out)
{
    run_term(&(ProgramRun){index, binding, binding->folded.program->terms, leaf}, 0, active, out);
}

static bool is_remembered(const BoundProgram *binding)
{
    return binding->users > 1 && !binding->folded.program->reads_usage;
}

/* For a program that is remembered: more lanes cost little more, unless the evaluator is called for each,
 * or they may be set aside. */
static Mask worth_running(const MatchIndex *index, const BoundProgram *binding, const Leaf *leaf, Mask active)
{
    return binding->folded.program->opaque || index->matcher->pairs_set_aside ? active : leaf->occupied;
}

void rank_run(MatchIndex *index, BoundProgram *binding, const Leaf *leaf, Mask active, Lanes *out)
{
    const Program *program = binding->folded.program;
    if (!is_remembered(binding) || program->count == 1 || (binding->users < MANY_USERS && !program->opaque)) {
        program_run(index, binding, leaf, active, out);
        return;
    }
    LaneBlock *block =
        id_table_get(&binding->results, &index->plan_store, leaf->id, leaf->section->id_limit, sizeof *block);
    block->filled &= ~inserted_since(leaf, block->stamp);
    block->stamp = leaf->inserted_at;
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

LaneResults *lane_results_at(MatchIndex *index, IdTable *pages, const Leaf *leaf)
{
    LaneResults *page =
        id_table_get(pages, &index->plan_store, leaf->id / RESULTS_PER_PAGE,
                     leaf->section->id_limit / RESULTS_PER_PAGE + 1, RESULTS_PER_PAGE * sizeof *page);
    LaneResults *results = &page[leaf->id % RESULTS_PER_PAGE];
    if (results->known != 0)
        results->known &= ~inserted_since(leaf, results->stamp);
    results->stamp = leaf->inserted_at;
    return results;
}

#ifdef CHECK_INVARIANTS
static bool results_are_current(MatchIndex *index, const BoundProgram *binding, const Leaf *leaf, Mask active,
                                const LaneResults *results)
{
    if (!index_may_check(index, CHECK_CLAUSES))
        return true;
    Lanes fresh;
    program_run(index, binding, leaf, active, &fresh);
    lanes_make_logical(&fresh, active);
    return ((fresh.types.of[LANE_UNRESOLVED] ^ results->unresolved) & active) == 0 &&
           lanes_true(&fresh, active) == (results->passing & active);
}
#endif

/* Such a clause is run again more cheaply than its results are kept. */
static bool is_one_lookup(const BoundProgram *binding)
{
    const Probe *probe = binding->inputs[0].probe;
    return probe_finds_few(probe) && !binding->folded.program->opaque;
}

Mask clause_run(MatchIndex *index, BoundProgram *binding, const Leaf *leaf, Mask active, Mask *unresolved)
{
    LaneResults once = {0};
    LaneResults *results = is_remembered(binding) && !is_one_lookup(binding)
                               ? lane_results_at(index, &binding->results, leaf)
                               : &once;
    if (active & ~results->known) {
        Mask missing =
            (results != &once ? worth_running(index, binding, leaf, active) : active) & ~results->known;
        Lanes result;
        program_run(index, binding, leaf, missing, &result);
        results->known |= missing;
        results->unresolved = (results->unresolved & ~missing) | (result.types.of[LANE_UNRESOLVED] & missing);
        lanes_make_logical(&result, missing);
        results->passing = (results->passing & ~missing) | lanes_true(&result, missing);
    }
    INVARIANT(results == &once || results_are_current(index, binding, leaf, active, results));
    if (results != &once &&
        (leaf->occupied & (~results->known | results->passing | results->unresolved)) == 0)
        binding_note_failure(index, binding, leaf);
    *unresolved |= results->unresolved & active;
    return (results->passing | results->unresolved) & active;
}
