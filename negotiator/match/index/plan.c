/* A job's side of the search: what it takes from slots, and its programs bound for each section.
 *
 * Like jobs share a JobPlan, which has a SectionPlan for each section that they have entered. Both are made a
 * step at a time, as a search first needs it: a job whose cut fits no slot never has its Requirements folded.
 * A plan depends on no slot's state, so no match makes it stale. */
#include "negotiator/match/index/eval-texts.h"
#include "negotiator/match/index/search.h"

#include <string.h>

static void *plan_allocate(MatchIndex *index, size_t size)
{
    return intern_allocate(&index->plan_store, size);
}

static PartialScope keep_scope(MatchIndex *index, const Scope *scope)
{
    size_t size = scope->override_count * sizeof(Override);
    const Override *overrides = intern_enlarge(&index->plan_store, scope->overrides, size, size);
    return (PartialScope){.scope = {scope->ad, overrides, scope->override_count}, .side = SIDE_JOB};
}

static bool same_figures(const Scope *a, const Scope *b)
{
    bool same = a->override_count == b->override_count;
    for (size_t i = 0; same && i < a->override_count; i++)
        same = a->overrides[i].value.type == b->overrides[i].value.type &&
               a->overrides[i].value.integer == b->overrides[i].value.integer;
    return same;
}

static JobPlan **plan_by_figures(MatchIndex *index, const Job *job, const Submitter *submitter,
                                 const Scope *scope)
{
    uint64_t key[2 + 2 * SUBMITTER_FIGURE_COUNT] = {(uintptr_t)job->autocluster->job_class,
                                                    (uintptr_t)submitter};
    for (size_t i = 0; i < scope->override_count; i++) {
        key[2 + 2 * i] = scope->overrides[i].value.type;
        key[3 + 2 * i] = (uint64_t)scope->overrides[i].value.integer;
    }
    size_t words = (2 + 2 * scope->override_count) * sizeof *key / sizeof(uintptr_t);
    return intern_record(&index->plan_store, (const uintptr_t *)key, words, sizeof(JobPlan *));
}

/* Jobs share a plan if they have one class and agree in all that is read of their submitter's figures. Where
 * all jobs differ, most classes have just one, which is then not worth a place in the table. */
JobPlan *job_plan_for(MatchIndex *index, const Job *job)
{
    Matcher *matcher = index->matcher;
    const Submitter *submitter = matcher->may_offer[OFFER_PRIORITY_PREEMPTION] ? job->submitter : NULL;
    unsigned figures = job_figures(job);
    JobPlan **job_plan = &index->job_plans[job->autocluster->job_class->index];
    if (figures == 0 && submitter == NULL && *job_plan != NULL)
        return *job_plan;

    const Scope scope = job_scope(matcher, job, figures);
    const JobPlan *first = *job_plan;
    if (first != NULL && ((submitter != NULL && first->job != job && first->job->submitter != submitter) ||
                          !same_figures(&first->own.scope, &scope)))
        job_plan = plan_by_figures(index, job, submitter, &scope);
    if (*job_plan == NULL) {
        *job_plan = plan_allocate(index, sizeof(JobPlan));
        (*job_plan)->job = job;
        (*job_plan)->own = keep_scope(index, &scope);
    }
    return *job_plan;
}

/* Folding reads no literal attribute's value but for the text of an eval(), so job classes that differ only
 * in those share its work. */
struct JobPrograms {
    bool has_conjuncts;
    Conjuncts conjuncts;
    Folded folded_rank; /* has no program until it is needed */
    IdTable fixed;      /* by section: for each clause, its binding if that is the same for all these jobs */
};

static JobPrograms *programs_for(MatchIndex *index, const Signature *signature)
{
    uintptr_t *key = partial_key(&index->partial, 1 + 2 * signature->lookup_count);
    size_t length = 0;
    key[length++] = KEY_JOB_PROGRAMS;
    for (const Lookup *lookup = signature->lookups; lookup < signature->lookups + signature->lookup_count;
         lookup++) {
        bool is_folded =
            expr_kind(lookup->expr) != EXPR_LITERAL || name_equal(lookup->name, NAME("Requirements"));
        key[length++] = (uintptr_t)lookup->name;
        key[length++] = is_folded ? (uintptr_t)partial_canonical(&index->partial, lookup->expr) : 0;
    }
    return intern_record(&index->plan_store, key, length, sizeof(JobPrograms));
}

static JobPrograms *programs_of_class(MatchIndex *index, const JobClass *job_class)
{
    /* A form does not tell Requirements of true from those of false. */
    const Expr *requirements = ad_lookup(job_class->signature->ad, NAME("Requirements"));
    if (job_class->form == NULL || requirements == NULL || expr_kind(requirements) == EXPR_LITERAL)
        return programs_for(index, job_class->signature);
    const uintptr_t key[] = {(uintptr_t)job_class->form};
    JobPrograms **of_form = intern_record(&index->plan_store, key, G_N_ELEMENTS(key), sizeof(void *));
    if (*of_form == NULL)
        *of_form = programs_for(index, job_class->signature);
    INVARIANT(*of_form == programs_for(index, job_class->signature));
    return *of_form;
}

/* Those of the jobs that also agree in what each eval() in the expression stands for. */
static JobPrograms *programs_by_texts(MatchIndex *index, JobPrograms *programs, const Expr *expr,
                                      const Ad *job)
{
    if (!(expr_traits(expr) & EXPR_READS_ANY_NAME))
        return programs;
    if (is_call_of_eval(expr)) {
        const uintptr_t key[] = {(uintptr_t)programs, KEY_JOB_PROGRAMS,
                                 (uintptr_t)job_eval_meaning(&index->partial, expr, job)};
        return intern_record(&index->plan_store, key, G_N_ELEMENTS(key), sizeof(JobPrograms));
    }
    for (size_t i = 0; i < expr_child_count(expr); i++)
        programs = programs_by_texts(index, programs, expr_child(expr, i), job);
    return programs;
}

static JobPrograms *job_programs(MatchIndex *index, JobPlan *job_plan)
{
    if (job_plan->programs != NULL)
        return job_plan->programs;
    const JobClass *job_class = job_plan->job->autocluster->job_class;
    const Signature *signature = job_class->signature;
    JobPrograms *programs = programs_of_class(index, job_class);
    for (uint32_t i = 0; signature->whole && i < signature->lookup_count; i++)
        programs = programs_by_texts(index, programs, signature->lookups[i].expr, job_plan->job->ad);
    return job_plan->programs = programs;
}

static const Conjuncts *job_conjuncts(MatchIndex *index, JobPlan *job_plan)
{
    JobPrograms *programs = job_programs(index, job_plan);
    if (!programs->has_conjuncts) {
        fold_start_job(index->folding, job_plan->job->ad, &index->plan_store);
        fold_add_conjuncts(index->folding, ad_lookup(job_plan->job->ad, NAME("Requirements")));
        programs->conjuncts = fold_conjuncts(index->folding);
        programs->has_conjuncts = true;
    }
    return &programs->conjuncts;
}

static const Folded *job_rank(MatchIndex *index, JobPlan *job_plan)
{
    JobPrograms *programs = job_programs(index, job_plan);
    if (programs->folded_rank.program == NULL) {
        fold_start_job(index->folding, job_plan->job->ad, &index->plan_store);
        programs->folded_rank = fold_rank(index->folding, ad_lookup(job_plan->job->ad, NAME("Rank")));
    }
    return &programs->folded_rank;
}

/* The usual cut rounds the request up to a multiple of the one item in a list. Most requests are whole
 * numbers, for which that needs no evaluator. */
static Atom amount_cut(MatchIndex *index, const Resource *resource, const Expr *amount,
                       const PartialScope *job)
{
    if (amount == resource->usual_amount && expr_kind(amount) == EXPR_CALL) {
        Atom request = partial_attribute(&index->partial, resource->request, job);
        int64_t quantum = expr_literal(expr_child(expr_child(amount, 1), 0)).integer;
        if (request.type == LANE_INTEGER && request.cell.number > 0 && request.cell.number < EXACT_LIMIT / 2)
            return atom_of_plain(
                value_integer(((int64_t)request.cell.number + quantum - 1) / quantum * quantum));
    }
    return atom_of_whole(partial_evaluate_alone(&index->partial, amount, job, true));
}

static void work_out_portions(MatchIndex *index, const JobPlan *job_plan, JobCut *cut, const Name **unknown,
                              uint32_t *unknown_count)
{
    const ResourceList *resources = cut->consumption->resources;
    RequestScope changed;
    request_scope_for_cut(&changed, &job_plan->own.scope, resources);
    const PartialScope job = {.scope = changed.scope, .side = SIDE_JOB};
    cut->portions = plan_allocate(index, resources->count * sizeof(Portion));
    for (uint32_t i = 0; i < resources->count; i++) {
        Portion *portion = &cut->portions[i];
        *portion = (Portion){resources->items[i].name, NAN};
        Atom amount = amount_cut(index, &resources->items[i], cut->consumption->amounts[i], &job);
        if (amount.type == LANE_UNRESOLVED)
            unknown[(*unknown_count)++] = resources->items[i].request;
        else
            cut->impossible |= !atom_rank(amount, &portion->amount) || portion->amount < 0;
    }
}

static JobCut *find_cut(MatchIndex *index, JobPlan *job_plan, const ConsumptionPolicy *consumption)
{
    for (JobCut *cut = job_plan->cuts; cut != NULL; cut = cut->next)
        if (cut->consumption == consumption)
            return cut;
    JobCut *cut = plan_allocate(index, sizeof *cut);
    *cut = (JobCut){.next = job_plan->cuts, .consumption = consumption, .job = job_plan->own};
    job_plan->cuts = cut;
    if (consumption == NULL)
        return cut;
    const Name *unknown[MAX_SLOT_RESOURCES];
    uint32_t unknown_count = 0;
    work_out_portions(index, job_plan, cut, unknown, &unknown_count);
    RequestScope changed;
    request_scope_after_cut(&changed, &job_plan->own.scope, consumption->resources, cut->portions);
    cut->job = keep_scope(index, &changed.scope);
    size_t size = unknown_count * sizeof(Name *);
    cut->job.unknown = intern_enlarge(&index->plan_store, unknown, size, size);
    cut->job.unknown_count = unknown_count;
    return cut;
}

static void add_threshold(SectionPlan *plan, Threshold threshold)
{
    for (Threshold *other = plan->thresholds; other < plan->thresholds + plan->threshold_count; other++) {
        if (other->column != threshold.column || !is_lower_bound(other->op) || !is_lower_bound(threshold.op))
            continue;
        if (threshold.number > other->number ||
            (threshold.number == other->number && threshold.op == OP_GREATER))
            *other = threshold;
        return;
    }
    plan->thresholds[plan->threshold_count++] = threshold;
}

static void add_cut_thresholds(SectionPlan *plan)
{
    const ConsumptionPolicy *consumption = plan->cut->consumption;
    const Portion *portions = plan->cut->portions;
    for (uint32_t i = 0; i < consumption->resources->count; i++) {
        if (portions[i].amount > TOLERANCE) {
            SlotColumn *left = attribute_column(plan->section, portions[i].name->key);
            add_threshold(plan, (Threshold){left, OP_GREATER_OR_EQUAL, portions[i].amount - TOLERANCE});
        }
    }
    if (consumption->weighing >= 0 && !isnan(portions[consumption->weighing].amount))
        plan->cost = cost_of_cut(portions[consumption->weighing].amount);
}

SectionPlan *section_plan_for(MatchIndex *index, JobPlan *job_plan, Section *section)
{
    SectionPlan *plan = id_table_get(&job_plan->section_plans, &index->plan_store, section->index,
                                     index->sections->len, sizeof *plan);
    if (plan->section != NULL)
        return plan;
    plan->job_plan = job_plan;
    plan->section = section;
    plan->serial = ++index->serial;
    plan->closed.least_refused = INFINITY;
    plan->cost = NAN;
    plan->cut = find_cut(index, job_plan, section->consumption);
    plan->impossible = plan->cut->impossible;
    plan->unresolved = section->model == NULL || plan->cut->job.unknown_count > 0;
    plan->bound = section->model == NULL;
    plan->clauses = plan_allocate(index, 0);
    plan->thresholds = plan_allocate(
        index, section->consumption != NULL ? section->consumption->resources->count * sizeof(Threshold) : 0);
    if (section->consumption != NULL)
        add_cut_thresholds(plan);
    return plan;
}

/* For the four orderings, with the operands exchanged. */
static Operator mirrored(Operator op)
{
    if (is_lower_bound(op))
        return op == OP_GREATER ? OP_LESS : OP_LESS_OR_EQUAL;
    return op == OP_LESS ? OP_GREATER : OP_GREATER_OR_EQUAL;
}

static bool bind_as_threshold(MatchIndex *index, SectionPlan *plan, const Folded *clause,
                              const PartialScope *own)
{
    const Program *program = clause->program;
    const Term *terms = program->terms;
    if (program->count != 3 || program->reads_usage || program->opaque || terms[0].kind != TERM_BINARY ||
        terms[0].op < OP_LESS || terms[0].op > OP_GREATER_OR_EQUAL)
        return false;
    uint32_t slot = terms[1].kind == TERM_SLOT_ATTRIBUTE ? 1 : 2;
    uint32_t job = 3 - slot;
    if (terms[slot].kind != TERM_SLOT_ATTRIBUTE || !term_is_from_job(program, &terms[job]))
        return false;
    Atom atom = job_input(index, clause, job, own);
    if (atom.type != LANE_INTEGER && (atom.type != LANE_REAL || isnan(atom.cell.number)))
        return false;
    SlotColumn *column = attribute_column(plan->section, terms[slot].name);
    add_threshold(plan,
                  (Threshold){column, slot == 1 ? terms[0].op : mirrored(terms[0].op), atom.cell.number});
    return true;
}

static void bind_clause(MatchIndex *index, SectionPlan *plan, const Folded *clause, uint32_t root,
                        const PartialScope *job)
{
    if (!bind_as_threshold(index, plan, clause, job))
        plan->clauses[plan->clause_count++] = program_bind(index, plan->section, clause, root, job);
}

/* Such as TARGET.OpSys == "LINUX". */
static bool has_only_constants(const Folded *clause)
{
    for (uint32_t i = 0; i < clause->program->count; i++) {
        const Term *term = &clause->program->terms[i];
        if (term_is_from_job(clause->program, term) &&
            (term->kind != TERM_PARAMETER || expr_kind(clause->exprs[i]) != EXPR_LITERAL))
            return false;
    }
    return true;
}

static void bind_job_clauses(MatchIndex *index, SectionPlan *plan, JobPrograms *programs)
{
    const Conjuncts *job = &programs->conjuncts;
    BoundProgram **fixed = id_table_get(&programs->fixed, &index->plan_store, plan->section->index,
                                        index->sections->len, job->clause_count * sizeof(BoundProgram *));
    for (uint32_t i = 0; i < job->clause_count; i++) {
        if (fixed[i] != NULL) {
            fixed[i]->users++;
            plan->clauses[plan->clause_count++] = fixed[i];
            continue;
        }
        uint32_t place = plan->clause_count;
        bind_clause(index, plan, &job->clauses[i], ROOT_JOB_CLAUSE, &plan->cut->job);
        if (plan->clause_count > place && has_only_constants(&job->clauses[i]))
            fixed[i] = plan->clauses[place];
    }
}

/* A request that depends on the slot is not rounded here, but must at least not be more than is left. */
static void bind_unknown_requests(MatchIndex *index, SectionPlan *plan)
{
    const ConsumptionPolicy *consumption = plan->cut->consumption;
    const PartialScope *job = &plan->job_plan->own;
    fold_start_job(index->folding, job->scope.ad, &index->plan_store);
    for (uint32_t i = 0; i < consumption->resources->count; i++) {
        const Resource *resource = &consumption->resources->items[i];
        const Expr *request = ad_lookup(job->scope.ad, resource->request);
        if (!isnan(plan->cut->portions[i].amount) || request == NULL ||
            consumption->amounts[i] != resource->usual_amount)
            continue;
        const Expr *left = expr_new_select(expr_new_reference(NAME("TARGET")), resource->name);
        const Expr *least =
            expr_new_binary(OP_SUBTRACT, expr_ref(request), expr_from_value(value_real(1e-6)));
        const Expr *fits = expr_new_binary(OP_ISNT, expr_new_binary(OP_GREATER, least, left),
                                           expr_from_value(value_boolean(true)));
        Folded folded = fold_expr(index->folding, partial_keep(&index->partial, fits));
        plan->clauses[plan->clause_count++] =
            program_bind(index, plan->section, &folded, ROOT_JOB_CLAUSE, job);
    }
}

static bool job_meets_preconditions(MatchIndex *index, SectionPlan *plan)
{
    const Conjuncts *conjuncts = job_conjuncts(index, plan->job_plan);
    for (uint32_t i = 0; i < conjuncts->precondition_count; i++) {
        Atom atom =
            partial_evaluate_alone(&index->partial, conjuncts->preconditions[i], &plan->cut->job, false);
        if (!atom_may_be_true(atom_of_whole(atom), &plan->unresolved))
            return false;
    }
    return true;
}

/* Cheap clauses go first, and those that cannot be remembered last. */
static void order_clauses(SectionPlan *plan)
{
    for (uint32_t i = 0; i < plan->clause_count; i++) {
        BoundProgram *clause = plan->clauses[i];
        const Program *program = clause->folded.program;
        uint32_t place = i;
        for (; place > 0; place--) {
            const Program *before = plan->clauses[place - 1]->folded.program;
            if (before->reads_usage * 2 + before->opaque <= program->reads_usage * 2 + program->opaque)
                break;
            plan->clauses[place] = plan->clauses[place - 1];
        }
        plan->clauses[place] = clause;
        plan->cacheable_count += !program->reads_usage;
    }
}

/* Whether the clause is the same for all of a pslot's steps that have a `before`. */
static bool reads_no_resource(const BoundProgram *clause, const ResourceList *resources)
{
    const Program *program = clause->folded.program;
    for (uint32_t i = 0; i < program->count; i++) {
        const Term *term = &program->terms[i];
        if (term->kind == TERM_UNRESOLVED || term->kind == TERM_TRACED ||
            term->kind == TERM_SLOT_EXPRESSION ||
            (term_is_from_job(program, term) && clause->inputs[i].atom.type == LANE_UNRESOLVED))
            return false;
        const Name *const *names = term->kind == TERM_OPAQUE ? term->names->names : &term->name;
        uint32_t count = term->kind == TERM_OPAQUE ? term->names->count : term->kind == TERM_SLOT_ATTRIBUTE;
        for (uint32_t n = 0; n < count; n++)
            for (uint32_t r = 0; r < resources->count; r++)
                if (name_equal(names[n], resources->items[r].name))
                    return false;
    }
    return true;
}

static void bind_thresholds_before(MatchIndex *index, SectionPlan *plan)
{
    Section *section = plan->section;
    if (section->consumption == NULL || plan->unresolved || index->partial.near_limits)
        return;
    for (uint32_t i = 0; i < plan->clause_count; i++)
        if (!reads_no_resource(plan->clauses[i], section->consumption->resources))
            return;
    plan->before = plan_allocate(index, plan->threshold_count * sizeof(Threshold));
    for (uint32_t i = 0; i < plan->threshold_count; i++) {
        plan->before[i] = plan->thresholds[i];
        plan->before[i].column = column_for(section, COLUMN_BEFORE, plan->before[i].column->operand, 0, 0);
    }
}

void plan_bind(MatchIndex *index, SectionPlan *plan)
{
    JobPlan *job_plan = plan->job_plan;
    plan->bound = true;
    plan->impossible = !job_meets_preconditions(index, plan);
    if (plan->impossible)
        return;
    const Conjuncts *slot = &plan->section->model->conjuncts;
    const Conjuncts *job = job_conjuncts(index, job_plan);
    size_t most = job->clause_count + slot->clause_count + plan->cut->job.unknown_count;
    plan->clauses = plan_allocate(index, most * sizeof(BoundProgram *));
    /* Most thresholds merge, so they are gathered elsewhere. */
    Threshold *of_cut = plan->thresholds;
    uint32_t cut_count = plan->threshold_count;
    g_array_set_size(index->thresholds, (guint)(cut_count + most + 1));
    plan->thresholds = (Threshold *)(void *)index->thresholds->data;
    for (uint32_t i = 0; i < cut_count; i++)
        plan->thresholds[i] = of_cut[i];
    if (plan->cut->job.unknown_count > 0)
        bind_unknown_requests(index, plan);
    for (uint32_t i = 0; i < slot->clause_count; i++)
        bind_clause(index, plan, &slot->clauses[i], KNOB_COUNT + i,
                    i < plan->section->model->preemption_clauses ? &job_plan->own : &plan->cut->job);
    bind_job_clauses(index, plan, job_plan->programs);
    order_clauses(plan);
    size_t size = plan->threshold_count * sizeof(Threshold);
    plan->thresholds = memcpy(plan->threshold_count == cut_count ? of_cut : plan_allocate(index, size),
                              plan->thresholds, size);
    if (plan->section->merged)
        bind_thresholds_before(index, plan);
}

void plan_offer(Matcher *matcher, const SectionPlan *plan, const SlotState *state, Offer *offer)
{
    const Section *section = plan->section;
    offer->slot = state->slot;
    offer->merged = (Victims){0};
    offer->kind = section->kind;
    offer->cut_count = section->consumption != NULL ? section->consumption->resources->count : 0;
    for (uint32_t i = 0; i < offer->cut_count; i++)
        offer->cut[i] = plan->cut->portions[i];
    offer->cost = isnan(plan->cost) ? offer_cost(matcher, state, offer) : plan->cost;
}

void job_plan_find_rank(MatchIndex *index, JobPlan *job_plan)
{
    job_plan->ranked = true;
    const Expr *rank = ad_lookup(job_plan->job->ad, NAME("Rank"));
    if (rank == NULL)
        return;
    Atom atom = atom_of_whole(partial_evaluate_alone(&index->partial, rank, &job_plan->own, false));
    job_plan->rank_varies = atom.type == LANE_UNRESOLVED;
    atom_rank(atom, &job_plan->fixed_rank);
}

/* Returns the lanes that gave no number, and adds to *unresolved. */
static Mask run_rank(MatchIndex *index, BoundProgram *binding, const Leaf *leaf, Mask lanes, LaneCell *out,
                     Mask *unresolved)
{
    Lanes result;
    rank_run(index, binding, leaf, lanes, &result);
    *unresolved |= result.types.of[LANE_UNRESOLVED] & lanes;
    return lanes & ~lanes_numbers(&result, lanes, out) & ~*unresolved;
}

static Mask run_knob(MatchIndex *index, SectionPlan *plan, const Leaf *leaf, RankLevel level, Mask lanes,
                     LaneCell *out, Mask *unresolved)
{
    const PartialScope *job = &plan->job_plan->own;
    RankKnob knob = level_knob(level);
    const Folded *folded = &plan->section->model->knobs[knob];
    if (plan->ranks->of[level] == NULL)
        plan->ranks->of[level] = program_bind(index, plan->section, folded, knob, job);
    lanes = run_rank(index, plan->ranks->of[level], leaf, lanes, out, unresolved);
    if (lanes == 0)
        return 0;
    if (plan->ranks->exchanged[level] == NULL) {
        fold_start_job(index->folding, job->scope.ad, &index->plan_store);
        const Folded exchanged = fold_expr(index->folding, folded->source);
        plan->ranks->exchanged[level] = program_bind(index, plan->section, &exchanged, ROOT_JOB_RANK, job);
    }
    return run_rank(index, plan->ranks->exchanged[level], leaf, lanes, out, unresolved);
}

/* A merged slot has one for its ranks alone, which its columns lack. */
static bool may_read_remote_user(const Job *job)
{
    const Signature *signature = job->autocluster->job_class->signature;
    return signature->whole || signature->reads_any_target ||
           signature_targets(signature, NAME("RemoteUser"));
}

void plan_rank(MatchIndex *index, SectionPlan *plan, const Leaf *leaf, RankLevel level, Mask lanes,
               LaneCell *out)
{
    JobPlan *job_plan = plan->job_plan;
    if (plan->ranks == NULL)
        plan->ranks = plan_allocate(index, sizeof *plan->ranks);
    bool merged = plan->section->merged;
    Mask unresolved = 0;
    Mask unranked = 0;
    if (plan->section->model == NULL ||
        (merged && plan->ranks->of[level] == NULL && may_read_remote_user(job_plan->job))) {
        unresolved = lanes;
    } else if (level != RANK_JOB) {
        unranked = run_knob(index, plan, leaf, level, lanes, out, &unresolved);
    } else {
        if (plan->ranks->of[level] == NULL)
            plan->ranks->of[level] =
                program_bind(index, plan->section, job_rank(index, job_plan), ROOT_JOB_RANK, &job_plan->own);
        unranked = run_rank(index, plan->ranks->of[level], leaf, lanes, out, &unresolved);
    }
    plan->costly_ranks |= unresolved != 0 || plan->ranks->of[level]->folded.program->opaque;
    if (unranked != 0)
        cells_set(out, unranked, (LaneCell){.number = level == RANK_JOB ? 0 : -INFINITY});
    while (unresolved != 0) {
        unsigned lane = take_lane(&unresolved);
        out[lane].number =
            merged ? INFINITY : offer_rank(index->matcher, index->job, leaf->lanes[lane].state, level);
    }
}
